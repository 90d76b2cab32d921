"""examples/game.py is played off screen, by scripted keys."""

import runpy
from pathlib import Path

import numpy as np
import pytest

panda = pytest.importorskip("panda3d.core")
SCRIPT = Path(__file__).resolve().parents[1] / "examples/game.py"


@pytest.fixture
def window():
    settings = "load-display p3tinydisplay\naudio-library-name null\nwin-size 480 300"
    panda.load_prc_file_data("", settings)
    module = runpy.run_path(str(SCRIPT))
    window = module["Window"](module["Game"](), windowType="offscreen")
    window.clock.set_mode(panda.ClockObject.M_non_real_time)
    window.clock.set_dt(1 / 45)  # The frames do not line up with the steps.
    yield window
    window.destroy()


def hold(window, key, seconds):
    window.messenger.send(key)
    for _ in range(round(45 * seconds)):
        window.task_mgr.step()
    window.messenger.send(f"{key}-up")


def share_of_picture(window, name, folder, color):
    """Save what the player sees, and tell how much of it has the hue of a color."""
    from PIL import Image

    window.win.save_screenshot(panda.Filename.from_os_specific(str(folder / f"{name}.bmp")))
    pixels = np.asarray(Image.open(folder / f"{name}.bmp").convert("RGB"), float) + 1e-6
    return np.mean(pixels @ color > 0.998 * np.linalg.norm(pixels, axis=2) * np.linalg.norm(color))


def test_the_game_can_be_played_and_rewound(window, tmp_path):
    game, world = window.game, window.game.world
    hero, chassis, start = game.hero, game.car.chassis, world.bodies.position
    crates, heads = (world.bodies.mass == 8), np.isclose(start[:, 2], 1.68)
    hold(window, "e", 0.2)
    assert not game.is_driving  # The car is too far away.

    hold(window, "arrow_up", 1.5)
    assert hero.on_ground and hero.position[2] == pytest.approx(0.8, abs=0.01)
    assert share_of_picture(window, "stairs", tmp_path, hero.body.color) > 0.003
    hold(window, "arrow_up", 1.6)
    assert chassis.id in hero.hits.body
    assert np.abs(world.bodies.position - start)[crates | heads].max() < 0.02

    hold(window, "e", 0.2)
    assert game.is_driving and share_of_picture(window, "seated", tmp_path, hero.body.color) == 0
    hold(window, "arrow_up", 3.6)
    assert share_of_picture(window, "crash", tmp_path, chassis.color) > 0.01
    hold(window, "arrow_up", 1.5)
    hold(window, "space", 3)
    moved = np.linalg.norm(world.bodies.position - start, axis=1)
    assert chassis.position[0] > 40 and np.linalg.norm(chassis.velocity) < 0.1
    assert (moved[crates] > 1).sum() > 15 and (world.bodies.position[heads, 2] < 1).sum() >= 3

    hold(window, "e", 1)
    assert hero.on_ground and share_of_picture(window, "out", tmp_path, hero.body.color) > 0.003
    hold(window, "r", world.time)
    share_of_picture(window, "rewound", tmp_path, hero.body.color)
    assert world.time == 0 and not game.is_driving and np.array_equal(world.bodies.position, start)
