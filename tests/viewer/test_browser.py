"""The viewer and a replay in headless Chromium. Software WebGL is slow, so the pages are small."""

import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

import jostle

pytestmark = pytest.mark.slow

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --enable-unsafe-swiftshader"
PATIENCE = 120  # s
NAME = "</script><img src=x onerror='window.hacked=1'>"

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


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 800, "height": 420})
    page.set_default_timeout(1000 * PATIENCE)
    errors = []
    page.on("pageerror", errors.append)
    yield page
    assert page.evaluate("window.hacked") is None
    page.close()
    assert errors == []


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def drifting_ball():
    world = jostle.World(gravity=(0, 0, 0))
    return world, world.add_body(jostle.Sphere(1), velocity=(0, 0, 0.001), name=NAME)


def test_it_loads_plays_pauses_scrubs_and_drags(page):
    world, ball = drifting_ball()
    world.add_joint(jostle.Hinge((0, 0, 0), (0, 0, 1)), world.add_body(None, mass=1), name=NAME)

    def press(name):
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")

    with jostle.view(world, port=0, paused=True, block=False) as viewer:
        page.goto(f"{viewer.url}/?fixedDpr=0.25")
        page.get_by_text(NAME).wait_for(state="attached")
        page.add_style_tag(content=".mantine-Notification-root {display: none}")  # about software WebGL
        until(lambda: page.evaluate(POSITION))
        start = page.evaluate(POSITION)

        press("Play")
        until(lambda: world.time > 0.5 and page.evaluate(POSITION)[2] > start[2])
        press("Pause")
        until(lambda: viewer.paused)
        time.sleep(0.2)
        paused_at = world.time
        press("Step")
        until(lambda: world.time > paused_at)
        time.sleep(0.2)
        assert world.time == pytest.approx(paused_at + world.dt)

        track = page.locator(".mantine-Slider-track").first.bounding_box()
        page.mouse.click(track["x"] + track["width"] / 2, track["y"] + track["height"] / 2)
        until(lambda: world.time < paused_at)
        assert world.time == pytest.approx(paused_at / 2, rel=0.25)
        assert ball.position[2] == pytest.approx(0.001 * world.time, rel=1e-3)

        press("Play")
        until(lambda: not viewer.paused)
        canvas = page.locator("canvas").first.bounding_box()
        x, y = canvas["x"] + canvas["width"] / 2, canvas["y"] + canvas["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 20, y)
        page.mouse.move(x + 150, y)
        until(lambda: ball.position[0] > 0.5)
        page.mouse.up()
        until(lambda: viewer._drag is None)

        press("Pause")
        press("Reset")
        until(lambda: world.time == 0)
        until(lambda: page.evaluate(POSITION) == start)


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
