"""The viewer and a replay in headless Chromium. Software WebGL is slow, so the pages are small."""

import io
import math
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from viewer_scenes import ARM, painted_robot

import jostle

pytestmark = pytest.mark.slow

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --enable-unsafe-swiftshader"
WIDTH, HEIGHT = 800, 420
PATIENCE = 120  # s
NAME = "</script><img src=x onerror='window.hacked=1'>\"';window.hacked=1;//`${window.hacked=1}`\\"

# Where the browser has the first instance of the first batch.
POSITION = """() => Object.values(window.__viserSceneTree?.getState() ?? {})
  .map(node => node?.message?.props?.batched_positions).filter(Boolean).map(p => Array.from(p))[0]"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(viewport={"width": WIDTH, "height": HEIGHT})
    context.set_default_timeout(1000 * PATIENCE)
    return context


@pytest.fixture
def page(context):
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    yield page
    assert page.evaluate("window.hacked") is None
    page.close()
    assert errors == []


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class User:
    """Works a viewer's page with the mouse and the keyboard."""

    def __init__(self, page, viewer):
        self.page, self.viewer = page, viewer
        page.goto(f"{viewer.url}/?fixedDpr=0.25")
        page.add_style_tag(content=".mantine-Notification-root {display: none}")  # about software WebGL
        page.get_by_text("Stage times").wait_for(state="attached")
        until(lambda: page.evaluate(POSITION))
        # The first reports of the camera come before it is placed, and before the panel has taken its room.
        eye = viewer._server.initial_camera.position
        until(lambda: np.allclose(self.camera.position, eye, atol=1e-3) and self.camera.aspect < 1.5)

    def press(self, name):
        """Click a button, and wait until the viewer has acted on that and is between requests."""
        touched = dict(self.viewer._panel._touched)
        self.page.get_by_role("button", name=name, exact=True).dispatch_event("click")
        until(lambda: self.viewer._panel._touched != touched)
        self.catch_up()

    def catch_up(self):
        """Wait until the viewer has carried out what it was asked for, and has taken any single step."""
        for _ in range(2):
            self.viewer._panel.requests.put((done := threading.Event()).set)
            assert done.wait(PATIENCE)
            until(lambda: not self.viewer._steps)

    def switch(self, label):
        self.page.get_by_label(label, exact=True).dispatch_event("click")

    def row(self, label):
        return self.page.locator(
            ".mantine-Flex-root", has=self.page.locator(f"label:text-is('{label}')")
        ).last

    def type(self, label, text):
        """Replace the number beside a slider, one key at a time."""
        self.row(label).locator("input[type=text]").click()
        self.page.keyboard.type(text)

    @property
    def camera(self):
        return next(iter(self.viewer._server.get_clients().values())).camera

    def pixel_of(self, point):
        """Project a point of the world onto the page."""
        camera = self.camera
        forward = (camera.look_at - camera.position) / math.dist(camera.look_at, camera.position)
        right = np.cross(forward, self.viewer._scene_view._up)
        right /= np.linalg.norm(right)
        seen = np.array([right, np.cross(forward, right), forward]) @ (
            self.viewer._scene_view.place(np.array(point, float)) - camera.position
        )
        box = self.page.locator("canvas").first.bounding_box()
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        return middle + seen[:2] / seen[2] / math.tan(camera.fov / 2) * box["height"] / 2

    def sees(self, point, color):
        """Whether red, green or blue clearly leads in what is drawn at a point."""
        x, y = self.pixel_of(point)
        if not (0 <= x < WIDTH - 1 and 0 <= y < HEIGHT - 1):
            return False
        shot = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        levels = list(Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0)))
        return levels.pop(("red", "green", "blue").index(color)) > max(levels) + 25

    def grab(self, point, right=0, down=0):
        """Press on what is at a point, and move so many pixels."""
        x, y = self.pixel_of(point)
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=2)
        until(lambda: self.viewer._drags)

    def release(self):
        self.page.mouse.up()
        until(lambda: not self.viewer._drags)
        self.catch_up()


@contextmanager
def viewing(page, world, **keywords):
    with jostle.view(world, port=0, paused=True, block=False, **keywords) as viewer:
        yield User(page, viewer)


def drifting_ball():
    world = jostle.World(gravity=(0, 0, 0))
    return world, world.add_body(jostle.Sphere(1), velocity=(0, 0, 0.001), name=NAME)


def test_it_plays_steps_and_scrubs(page):
    world, ball = drifting_ball()
    world.add_joint(jostle.Hinge((0, 0, 0), (0, 0, 1)), world.add_body(None, mass=1), name=NAME)
    with viewing(page, world, title=NAME) as user:
        page.get_by_text(NAME).wait_for(state="attached")
        assert page.title() == NAME
        start = page.evaluate(POSITION)
        user.switch("Stage times")
        user.press("Play")
        until(lambda: world.time > 0.5 and page.evaluate(POSITION)[2] > start[2])
        user.press("Pause")
        paused_at = world.time
        user.press("Step")
        assert world.time == pytest.approx(paused_at + world.dt)
        page.get_by_text("2 moving").wait_for(state="attached")

        track = page.locator(".mantine-Slider-track").first.bounding_box()
        page.mouse.click(track["x"] + track["width"] / 2, track["y"] + track["height"] / 2)
        until(lambda: world.time < paused_at)
        user.catch_up()
        assert world.time == pytest.approx(paused_at / 2, rel=0.25)
        assert ball.position[2] == pytest.approx(0.001 * world.time, rel=1e-3)

        middle, steps = world.time, 0
        camera = page.evaluate("window.__viserMutable.camera.position.toArray()")
        for key, step in 3 * [("ArrowLeft", -1)] + 2 * [("ArrowRight", 1)]:
            before, steps = world.time, steps + step
            page.keyboard.down(key)
            until(lambda before=before: world.time != before)
            page.keyboard.up(key)
            assert world.time == pytest.approx(middle + steps * world.dt)
        assert page.evaluate("window.__viserMutable.camera.position.toArray()") == pytest.approx(camera)

        user.press("Reset")
        assert world.time == 0
        until(lambda: page.evaluate(POSITION) == start)
        page.get_by_text("0 moving").wait_for(state="attached")


def test_a_drag_outlasts_another_tab_and_the_camera_finds_strays(page, context):
    world, ball = drifting_ball()
    with viewing(page, world) as user:
        user.grab(ball.position, right=60)
        user.release()
        moved = ball.position
        assert moved[0] > 0.3
        user.press("Step")
        user.press("Back")
        assert (world.time, ball.position.tolist()) == (0, moved.tolist())

        other = User(context.new_page(), user.viewer)
        page.bring_to_front()
        user.grab(ball.position, right=-60)
        user.viewer.paused = False
        until(lambda: ball.position[0] < 0.1)
        other.page.close()
        until(lambda: len(user.viewer._server.get_clients()) == 1)
        user.catch_up()
        page.mouse.move(*user.pixel_of((-1.5, 0, 0)))
        until(lambda: ball.position[0] < -0.5)
        user.release()

        user.press("Pause")
        ball.set(position=(300, 0, 0), color="red")
        world.add_body(jostle.Box(4, 4, 4), position=(310, 0, 0), motion="static", color="green")
        page.mouse.move(100, 30)
        page.mouse.wheel(0, -2000)
        until(lambda: np.linalg.norm(user.camera.position) < 4)
        user.press("Frame all")
        until(lambda: user.sees((300, 0, 0), "red") and user.sees((310, 0, 0), "green"))


def test_a_robot_is_posed_by_numbers_actuators_and_the_mouse(page, tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    world = jostle.load(tmp_path / "arm.xml")
    (arm,) = world.robots
    shoulder, elbow = arm.joints
    with viewing(page, world) as user:
        pose = arm.joints.position
        user.grab(arm.link("tip").position, right=-40, down=20)
        user.release()
        assert np.abs(arm.joints.position - pose).max() > 0.2
        assert arm.joints.anchor_a == pytest.approx(arm.joints.anchor_b, abs=1e-5)
        assert arm.control == pytest.approx(arm.joints.position, abs=1e-3)

        for text in "-0.55", "0.05", "-1.005", "7":
            user.type("elbow", text)
            assert page.evaluate("document.activeElement.value") == text
            page.keyboard.press("Enter")
            until(lambda text=text: elbow.position == pytest.approx(min(float(text), 2), abs=1e-5))
        user.catch_up()
        posed = world.checksum()
        user.press("Step")
        assert world.checksum() != posed
        user.press("Back")
        assert world.checksum() == posed

        # The elbow's box changes as the arm moves, but not under the user's fingers.
        user.press("Play")
        user.type("lift", "-0.4")
        until(lambda: arm.control[0] == pytest.approx(-0.4) and abs(shoulder.position + 0.4) < 0.02)
        user.type("elbow", "-0.")
        arm.control = (0.3, 1.0)
        until(lambda: 0.9 < float(user.row("elbow").locator("input[type=text]").first.input_value()) < 1.1)
        assert page.evaluate("document.activeElement.value") == "-0."


def test_a_robots_own_colors_a_lost_mesh_and_sleepers(page, tmp_path):
    world = jostle.World(gravity=(0, 0, 0))
    world.add_urdf(painted_robot(tmp_path))
    with pytest.warns(UserWarning, match="'lost.stl' was not found"):
        viewer = jostle.view(world, port=0, paused=True, block=False)
    with viewer:
        user, plain, textured = User(page, viewer), (-0.5, 0, 0.5), (0.5, 0, 0.5)
        until(lambda: user.sees(plain, "red") and user.sees(textured, "green"))

        user.switch("Sleepers")
        page.get_by_text("Switch on Sleep").wait_for(state="attached")
        user.switch("Sleep")
        until(lambda: world.sleep)
        user.switch("Warm start")
        until(lambda: not world.warm_start)
        user.press("Play")
        until(lambda: world.bodies.asleep.all())
        user.press("Pause")
        until(lambda: user.sees(plain, "blue") and user.sees(textured, "blue"))

        user.press("Reset")
        assert (world.time, world.sleep, world.warm_start) == (0, True, False)
        until(lambda: user.sees(textured, "green"))
        world.warm_start = True
        until(page.get_by_label("Warm start").is_checked)


@pytest.mark.parametrize("is_told", [False, True])
def test_a_loop_that_adds_and_removes_bodies_outlives_reset(page, is_told):
    (world, _), balls, rewinds = drifting_ball(), [], []

    def forget_balls():
        rewinds.append(world.time)
        balls[:] = [ball for ball in balls if ball.alive]

    def loop():
        while viewer.sync():
            balls.append(world.add_body(None, mass=1))
            if len(balls) > 3:
                world.remove(balls.pop(0))
            world.step()

    with jostle.Viewer(world, port=0, paused=True, on_rewind=forget_balls if is_told else None) as viewer:
        (thread := threading.Thread(target=loop, daemon=True)).start()
        user = User(page, viewer)
        user.press("Play")
        until(lambda: world.time > 0.2)
        user.press("Pause")
        latest = world.time
        user.press("Reset")
        assert (world.time, len(world.bodies)) == (0, 1)
        user.press("Step")
        assert world.time == world.dt
        until(lambda: page.get_by_text("pass on_rewind").count() != is_told)
        viewer.paused = False
        until(lambda: world.time > latest + 0.1 or not thread.is_alive())
        assert thread.is_alive()
        assert rewinds == ([0] if is_told else [])
    thread.join()
    assert len(world.bodies) == 4


def test_a_vehicle_has_wheels_to_drag_it_by_and_sliders_that_rewind(page):
    world = jostle.World()
    world.add_body(jostle.Plane())
    chassis = world.add_body(jostle.Box(3, 1, 0.4), position=(0, 0, 0.8), mass=1200, color="red")
    corners = [(x, y, -0.3) for x in (1.1, -1.1) for y in (0.8, -0.8)]
    car = world.add_vehicle(chassis, jostle.Wheel(corners, radius=0.5, steers=[1, 1, 0, 0], drives=1))

    def shown(label):
        return float(user.row(label).locator("input[type=text]").first.input_value())

    with viewing(page, world) as user:
        user.grab(car.wheels.matrix[1, :3, 3], down=-50)
        user.release()
        assert chassis.position[2] > 1.1

        car.drive(throttle=0.25, steer=0.3, brake=0.5)
        until(lambda: [shown(name) for name in ("Throttle", "Steer", "Brake")] == [0.25, -0.3, 0.5])
        steer = car.wheels.steer
        user.type("Throttle", "-0.5")
        until(lambda: car.throttle == -0.5)
        assert car.wheels.steer == pytest.approx(steer)
        user.press("Reset")
        until(lambda: [shown(name) for name in ("Throttle", "Steer", "Brake")] == [0, 0, 0])

        user.grab(chassis.position, down=-20)
        page.goto("about:blank")
        until(lambda: not user.viewer._drags)


def test_the_command_names_the_tab_after_the_scene(page, tmp_path):
    drifting_ball()[0].save(path := tmp_path / "<b>'ball\" é.npz")
    command = [sys.executable, "-m", "jostle", "view", str(path), "--port", "0", "--paused"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline().split(" is at ")[1].split()[0] + "/?fixedDpr=0.25")
            until(lambda: page.title() == path.name)
        finally:
            process.terminate()


def test_a_replay_plays_from_its_file_alone(page, tmp_path):
    world, _ = drifting_ball()
    with jostle.Recorder(world, tmp_path / "a.html") as recorder:
        for _ in range(100):
            world.step(10)
            recorder.capture()
    assert NAME not in (tmp_path / "a.html").read_text(encoding="utf-8")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "a.html").as_uri() + "?fixedDpr=0.25")
    until(lambda: page.evaluate(POSITION))
    seen = page.evaluate(POSITION)
    until(lambda: page.evaluate(POSITION) not in (None, seen))
    assert [url for url in asked if not url.startswith(("file:", "data:", "blob:"))] == []
