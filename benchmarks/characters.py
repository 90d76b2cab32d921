"""What moving characters costs, on one thread: python benchmarks/characters.py [level.obj]

The level has Y up. The default is Recast's dungeon, in the folder of data beside the repository.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import jostle

DUNGEON = Path(__file__).resolve().parents[2] / "shared" / "data" / "meshes" / "dungeon.obj"
UP = np.array([0, 1, 0])


def standing_places(world: jostle.World, level: jostle.Mesh, count: int) -> np.ndarray:
    """Random places on the floors indoors, with room for a character at each."""
    above = np.random.default_rng(0).uniform(level.vertices.min(0), level.vertices.max(0), (100 * count, 3))
    floors = world.cast_rays(above, -UP)
    places = floors.point[floors.normal[:, 1] > 0.9]
    places = places[world.closest_points(places + UP).distance > 0.95]
    places = places[world.cast_rays(places + UP, UP).hit]  # not on the roof
    _, first = np.unique(np.round(places), axis=0, return_index=True)
    return places[np.sort(first)[:count]] + 0.1 * UP


def measure(level: jostle.Mesh, count: int, far: str = "", one_by_one: bool = False) -> tuple[float, float]:
    """The median ms of a frame's moves and of its step.

    Each walks at 3 m/s and turns about once a second. One that falls off the level starts again.
    """
    world, rng = jostle.World(gravity=-9.81 * UP, threads=1), np.random.default_rng(1)
    world.add_body(level, motion="static")
    starts, bottom = standing_places(world, level, count), level.vertices[:, 1].min()
    crowd = jostle.Characters(world, starts)
    assert len(crowd) == count
    if far:
        places = [(1000 + 2 * x, 0, 2 * z) for x in range(100) for z in range(50)]
        world.add_bodies(jostle.Box(1, 1, 1), position=places, motion=far, gravity_scale=0)
    heroes, headings, moves, steps = list(crowd), rng.uniform(0, 2 * np.pi, count), [], []
    for _ in range(300):
        headings = np.where(rng.random(count) < 1 / 60, rng.uniform(0, 2 * np.pi, count), headings)
        velocities = 3 * np.stack([np.cos(headings), 0 * headings, np.sin(headings)], axis=1)
        start = time.thread_time()
        if one_by_one:
            for hero, velocity in zip(heroes, velocities, strict=True):
                hero.move(velocity)
        else:
            crowd.move(velocities)
        middle = time.thread_time()
        world.step()
        moves.append(middle - start)
        steps.append(time.thread_time() - middle)
        fallen = crowd.position[:, 1] < bottom
        crowd[fallen].position = starts[fallen]
    assert crowd.on_ground.mean() > 0.9
    return 1e3 * statistics.median(moves), 1e3 * statistics.median(steps)


if __name__ == "__main__":
    mesh = jostle.Mesh.load(sys.argv[1] if len(sys.argv) > 1 else DUNGEON)
    cases = {
        "1,000 in one call": (1000,),
        "the same, with 5,000 static boxes far away": (1000, "static"),
        "the same, with 5,000 awake boxes far away": (1000, "dynamic"),
        "100 in a call each": (100, "", True),
        "the same, with 5,000 static boxes far off": (100, "static", True),
        "the same, with 5,000 awake boxes far off": (100, "dynamic", True),
    }
    for name, arguments in cases.items():
        print("{}: {:.2f} ms to move, {:.2f} ms to step".format(name, *measure(mesh, *arguments)))
