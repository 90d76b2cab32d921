"""The viewer without a browser."""

import signal
import socket
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import jostle
from jostle import demos
from jostle.viewer.dragging import Drag
from jostle.viewer.overlays import FORCES, JOINTS, PAIRS, POINTS, TREES, Inspector
from jostle.viewer.timeline import Timeline

ALL = TREES, PAIRS, POINTS, FORCES, JOINTS


def test_it_listens_on_loopback_and_refuses_to_share(monkeypatch, capsys):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("a tunnel was opened"))
    with jostle.Viewer(jostle.World(), port=0) as viewer:
        assert viewer._server.get_host() == "127.0.0.1"
        assert viewer._server.request_share_url() is None
        assert viewer.url in viewer._repr_html_()
        assert viewer.sync()
    assert not viewer.sync()
    assert capsys.readouterr().out == ""


def test_mistakes():
    world = jostle.World()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="cannot listen"):
        jostle.Viewer(world, port=taken.getsockname()[1])
    with pytest.raises(ValueError, match="port"):
        jostle.Viewer(world, port=70_000)
    with pytest.raises(ValueError, match="host"):
        jostle.Viewer(world, host="")
    with pytest.raises(TypeError, match="must be a World"):
        jostle.view("tower")
    with pytest.raises(TypeError, match="step must be"):
        jostle.view(world, 3)
    with pytest.raises(TypeError, match="on_rewind must be"):
        jostle.Viewer(world, on_rewind=True)
    with pytest.raises(TypeError, match="title must be"):
        jostle.Viewer(world, title=None)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ["view bounce", "run bounce --out a.html"])
def test_a_missing_extra_names_its_command(arguments, tmp_path):
    script = "import sys; sys.modules['viser'] = None; from jostle.cli import main; main()"
    command = [sys.executable, "-c", script, *arguments.replace("a.html", str(tmp_path / "a.html")).split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install '.[view]'" in result.stderr
    assert "Traceback" not in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_command_serves_a_page_until_it_is_stopped():
    command = [sys.executable, "-m", "jostle", "view", "bounce", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[3]
            assert url.startswith("http://127.0.0.1:")
            with build_opener(ProxyHandler({})).open(url) as page:
                assert b"<html" in page.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60) == ("", "Stopped.\n")
    assert process.returncode == 130


def test_looking_changes_no_bit():
    watched, alone = demos.bridge(), demos.bridge()
    with jostle.Viewer(watched, port=0) as viewer:
        for switch in viewer._panel._switches.values():
            switch.value = True
        for _ in range(30):
            watched.step()
            viewer._next_picture = 0
            viewer.sync()
        assert {"tree 1", "pairs", "points", "forces", "links"} <= viewer._canvas._nodes.keys()
    alone.step(30)
    assert watched.checksum() == alone.checksum()


def test_boxes_of_all_sizes_are_one_batch_that_follows_the_world():
    world, sizes = jostle.World(), np.random.default_rng(0).uniform(0.1, 1, (500, 3))
    boxes = world.add_bodies([jostle.Box(*size) for size in sizes], position=sizes * 100)
    with jostle.Viewer(world, port=0) as viewer:
        world.remove(boxes[:100])
        viewer._draw()
        view = viewer._scene_view
        (batch,) = view._batches.values()
        assert batch.node.batched_scales == pytest.approx(sizes[100:] * view.scale)
        assert batch.node.batched_positions == pytest.approx(view.place(boxes[100:].position))
        world.remove(world.bodies)
        viewer._draw()
        assert not view._batches


def test_a_view_on_a_thread_calls_the_users_step_and_pauses_on_an_error():
    world = jostle.World()

    def step():
        if world.time > 0.04:
            raise jostle.SimulationError("<b>body</b>")
        world.step()

    with jostle.view(world, step, port=0, block=False) as viewer:
        viewer.paused, deadline = False, time.monotonic() + 100
        while not viewer._panel._notice.visible and time.monotonic() < deadline:
            time.sleep(0.02)
        assert viewer.paused
        assert world.time == pytest.approx(3 / 60)
        assert "&lt;b&gt;body" in viewer._panel._notice.content
    assert not viewer._loop.is_alive()


def test_the_timeline_is_bounded_and_resumes_exactly(monkeypatch):
    monkeypatch.setattr("jostle.viewer.timeline.MAX_TIMELINE_FRAMES", 40)
    world, sums = demos.bounce(), {}
    timeline, start = Timeline(world), world.checksum()
    for step in range(1, 601):
        world.step()
        timeline.record()
        sums[step] = world.checksum()
        assert len(timeline.entries) <= 40
    steps = np.round([60 * entry.time for entry in timeline.entries])
    assert (steps[0], steps[-10:].tolist()) == (0, list(range(591, 601)))
    assert np.diff(steps).max() < 64
    timeline.go_to(timeline.nearest(5))
    step = round(world.time * 60)
    assert abs(step - 300) <= 32
    world.step()
    timeline.record()
    assert (world.checksum(), timeline.entries[-1].time) == (sums[step + 1], world.time)
    timeline.reset()
    assert world.checksum() == start


@pytest.mark.parametrize("size", [0.02, 1, 5])
def test_a_drag_brings_its_grip_to_the_pointer(size):
    world = jostle.World()
    plank = world.add_body(jostle.Box(size, size / 10, size / 20), rotation=(1, 2, 3, 4))
    drag = Drag(plank, (plank.matrix @ (size / 2, size / 20, 0, 1))[:3], np.array([2, 1, 3]) * size)
    for _ in range(240):
        drag.pull(world.dt)
        world.step()
    assert drag.grip == pytest.approx(drag.pointer, abs=0.03)
    assert plank.position[2] < drag.grip[2] - 0.4 * size  # it hangs from there
    assert np.linalg.norm(plank.angular_velocity) < 1


@pytest.mark.parametrize("stepped", [True, False])
def test_overlays_show_what_is_there(stepped):
    world = jostle.World()
    world.add_body(jostle.Plane())
    box = world.add_body(jostle.Box(1, 1, 1), position=(3, 0, 0.5))
    ball = world.add_body(jostle.Sphere(0.5), position=(0, 0, 4))
    world.add_joint(jostle.Ball((0, 0, 6)), ball)
    world.step(30)
    marks = {name: some.points for name, some in Inspector(world).marks(ALL, 3, 10, stepped).items()}
    assert marks["pairs"] == pytest.approx(np.array([[(3, 0, 0), box.position]]), abs=1e-3)
    assert np.abs(marks["points"] - (3, 0, 0)) == pytest.approx(np.tile((0.5, 0.5, 0), (4, 1)), abs=2e-3)
    assert np.diff(marks["forces"][0], axis=0)[0] == pytest.approx((0, 0, 0.4), abs=1e-2)
    assert marks["anchors"] == pytest.approx(np.tile((0, 0, 6), (2, 1)), abs=1e-3)
    assert (len(marks["tree 0"]), len(marks["tree 1"])) == (0, 24)
    assert marks["tree 1"].max(axis=(0, 1)) == pytest.approx((3.5, 0.5, 4.5), abs=0.05)


def test_each_depth_of_a_tree_covers_every_body():
    world = demos.pile()
    inspector, centers, counts = Inspector(world), world.bodies[5:].position, []
    for depth in 1, 2, 8:
        boxes = inspector.marks([TREES], depth, 10, False)["tree 1"].points.reshape(-1, 1, 24, 3)
        assert ((boxes.min(axis=2) < centers) & (centers < boxes.max(axis=2))).all(axis=2).any(axis=0).all()
        counts.append(len(boxes))
    assert counts[0] <= 8 < counts[1] < counts[2] == 300


def test_sliders_set_targets_and_leave_out_followers():
    world = jostle.World(gravity=(0, 0, 0))
    bodies = world.add_bodies(jostle.Sphere(0.1), position=[(0, y, 0) for y in range(3)])
    hinges = world.add_joints(
        jostle.Hinge(bodies.position, (0, 0, 1)), bodies, name=["driven", "free", "geared"]
    )
    driven, free, geared = hinges
    driven.motor = jostle.Motor(target=0)
    world.couple(geared, free)
    with jostle.Viewer(world, port=0) as viewer:
        sliders = viewer._sliders
        assert list(sliders._joints) == [driven, free]
        sliders._move(driven, 0.5)
        sliders._move(free, 0.25)
        assert (driven.target, driven.position, free.position) == pytest.approx((0.5, 0, 0.25))
        viewer.paused = True
        sliders._move(driven, 1)
        assert driven.position == pytest.approx(1)
        world.remove(free)
        viewer._drawn = None
        viewer._draw()
        assert list(sliders._joints) == [driven, geared]


def test_arrow_keys_reach_the_neighbors_in_a_thinned_timeline(monkeypatch):
    monkeypatch.setattr("jostle.viewer.timeline.MAX_TIMELINE_FRAMES", 40)
    timeline = Timeline(world := jostle.World())
    for _ in range(600):
        world.step()
        timeline.record()
    for entry in timeline.entries[1:-1]:
        timeline.go_to(entry)
        before, after = (timeline.nearest(entry.time + sign * timeline.spacing) for sign in (-1, 1))
        assert before.time < entry.time < after.time


def test_without_rewinding_no_past_is_kept():
    world = demos.bounce()
    with jostle.Viewer(world, port=0, rewind=False) as viewer:
        for _ in range(3):
            viewer.sync()
            world.step()
        assert viewer._panel.buttons.options == ("Step",)
        assert viewer._panel.time.disabled
        viewer._go("Reset")
        assert (world.time, len(viewer._timeline.entries)) == (pytest.approx(3 / 60), 1)


def test_a_viewer_that_closes_in_a_preview_leaves_the_present():
    world = jostle.World()
    with jostle.Viewer(world, port=0) as viewer:
        ball = world.add_body(jostle.Sphere(1))
        world.step()
        viewer._panel.requests.put(lambda: (viewer._go("Back"), viewer.close()))
        assert not viewer.sync()
    assert (ball.alive, world.time) == (True, world.dt)


def carried(world, body, offset):
    drag = Drag(body, body.position, body.position)
    drag.pointer = body.position + offset
    drag.carry(world)
    return drag


@pytest.mark.parametrize("exact", [False, True])
def test_a_paused_drag_bends_a_chain_within_its_limits(exact):
    world = jostle.World()
    links = world.add_bodies(
        jostle.Sphere(0.6), position=[(x + 1, 0, 0) for x in range(3)], mass=[900, 1, 0.01]
    )
    for x, (link, parent) in enumerate(zip(links, [None, *links], strict=False)):
        hinge = jostle.Hinge((x, 0, 0), (0, 0, 1), limits=(-0.9, 0.9), motor=jostle.Motor(target=0))
        world.add_joint(hinge, link, parent, exact=exact, break_force=1)
    joints = world.joints
    drag = carried(world, links[2], (-1, 1.5, 0))
    assert drag.grip == pytest.approx(drag.pointer, abs=0.01)
    carried(world, links[2], (-30, 0, 4))
    assert joints.anchor_a == pytest.approx(joints.anchor_b, abs=0.01)
    assert joints.position[0] == pytest.approx(0.9, abs=0.01)
    assert (np.abs(joints.position) < 0.91).all()
    assert (world.time, links.mass.tolist(), joints.target.tolist()) == (0, [900, 1, 0.01], [0, 0, 0])


def test_a_paused_drag_keeps_loops_closed_and_carries_a_free_mechanism_by_its_root():
    world = demos.bridge()
    joints, plank = world.joints, world.body("plank 10")
    height = plank.position[2]
    carried(world, plank, (0, 0, 0.2))
    assert plank.position[2] == pytest.approx(height + 0.2, abs=0.02)
    carried(world, plank, (0, 0, 20))
    assert joints.position.max() == pytest.approx(0.11, abs=0.01)  # the length of its ropes

    world = demos.ragdolls(1)
    limbs = world.bodies[np.isin(world.bodies.ids, [world.joints.a, world.joints.b])]
    root, before = world.joints[0].b, limbs.position
    carried(world, root, (1, 2, 3))
    assert limbs.position == pytest.approx(before + np.array([1, 2, 3]))
