"""Calls on one body, beside pymunk's like calls: python benchmarks/calls.py [BODIES]

Both worlds hold so many bodies, which the calls do not touch. Each time is the least of several runs. A step
comes before each run, outside the clock, so that the queue of forces stays as short as in a game.
"""

import sys
import timeit

import numpy as np
import pymunk

import jostle

CALLS, RUNS = 50, 100  # Short runs are rarely disturbed by other processes.

# The name of each row, with jostle's statement and pymunk's.
ROWS = {
    "read a position": ("body.position", "body.position"),
    "assign a velocity": ("body.velocity = 1.0, 2.0, 0.0", "body.velocity = 1.0, 2.0"),
    "a force": ("body.apply_force((1.0, 2.0, 0.0))", "body.apply_force_at_local_point((1.0, 2.0))"),
    "a force at a point": (
        "body.apply_force((1.0, 2.0, 0.0), (-9.0, 0.1, 0.0))",
        "body.apply_force_at_world_point((1.0, 2.0), (-9.0, 0.1))",
    ),
    "an impulse at a point": (
        "body.apply_impulse((1e-3, 0.0, 0.0), (-9.0, 0.1, 0.0))",
        "body.apply_impulse_at_world_point((1e-3, 0.0), (-9.0, 0.1))",
    ),
    "one ray": (
        "world.cast_ray((-5.0, 0.0, 0.0), (1.0, 0.0, 0.0), 20.0)",
        "world.segment_query_first((-5.0, 0.0), (15.0, 0.0), 0.0, everything)",
    ),
    "a teleport, then one ray": (
        "body.position = -9.0, next(jitter), 0.0; world.cast_ray((-5.0, 0.0, 0.0), (1.0, 0.0, 0.0), 20.0)",
        "body.position = -9.0, next(jitter); world.reindex_shapes_for_body(body);"
        "world.segment_query_first((-5.0, 0.0), (15.0, 0.0), 0.0, everything)",
    ),
    "add and remove a body": (
        "world.remove(world.add_body(ball, position=(-20.0, 0.0, 0.0), mass=1.0))",
        "new = pymunk.Body(); new.position = -20.0, 0.0; circle = pymunk.Circle(new, 0.4); circle.mass = 1.0;"
        "world.add(new, circle); world.remove(new, circle)",
    ),
    "matrix": ("body.matrix", None),
    "interpolated": ("body.interpolated(0.5)", None),
    "move_to, of 11 bodies": ("platforms.move_to(targets)", None),
    "a joint's position": ("hinge.position", None),
    "assign a motor's target": ("hinge.target = 0.5", None),
}


def places(count):
    side = int(np.ceil(np.sqrt(count)))
    return [(2.0 * (i // side), 2.0 * (i % side)) for i in range(count)]


def jostle_scene(count, sleep):
    world, ball = jostle.World(gravity=(0, 0, 0), sleep=sleep, threads=1), jostle.Sphere(0.4)
    world.add_bodies(ball, position=[(x, y, 0) for x, y in places(count)], asleep=sleep)
    targets = np.array([(-30.0, 2.0 * i, 0.0) for i in range(11)])
    wheel = world.add_body(ball, position=(-40, 0, 0))
    return {
        "world": world,
        "ball": ball,
        "body": world.add_body(ball, position=(-9, 0, 0), mass=1),
        "targets": targets,
        "platforms": world.add_bodies(ball, position=targets, motion="kinematic"),
        "hinge": world.add_joint(jostle.Hinge((-40, 0, 0), (0, 0, 1), motor=jostle.Motor(target=0)), wheel),
        "prepare": world.step,
    }


def pymunk_scene(count):
    world = pymunk.Space()
    for place in [*places(count), (-9.0, 0.0)]:
        body = pymunk.Body(1, 1)
        body.position = place
        world.add(body, pymunk.Circle(body, 0.4))
    return {"world": world, "body": body, "pymunk": pymunk, "everything": pymunk.ShapeFilter()}


def microseconds(statement, scene):
    """Time a statement. The first call after a step is left out, as it may do work for all that follow."""
    scene["jitter"] = iter(np.resize([0.0, 0.1], 2 * CALLS * RUNS).tolist())
    setup = f"prepare(); {statement}" if "prepare" in scene else statement
    return min(timeit.repeat(statement, setup, number=CALLS, repeat=RUNS, globals=scene)) / CALLS * 1e6


def rollback_frame(count):
    """Time a frame of rollback and its eight steps alone, in µs. Four players steer in each step."""
    world = jostle.World(threads=1)
    world.add_body(jostle.Plane())
    boxes = world.add_bodies(jostle.Box(1, 1, 1), position=[(x, y, 0.5) for x, y in places(count)])
    players = list(boxes[:4])
    world.step(30)
    start = world.snapshot()

    def frame():
        world.restore(start)
        for _ in range(8):
            for player in players:
                player.apply_force((300.0, 0.0, 0.0))
                player.apply_impulse((0.0, 1.0, 0.0), player.position)
            world.step()
            world.snapshot()

    whole = min(timeit.repeat(frame, number=1, repeat=2 * RUNS))
    steps = min(timeit.repeat(lambda: world.step(8), lambda: world.restore(start), number=1, repeat=2 * RUNS))
    return whole * 1e6, steps * 1e6


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"Among {count} bodies, in µs:\n")
    print("| call | jostle | with the others asleep | pymunk | times pymunk's |\n|---|---|---|---|---|")
    for name, (ours, theirs) in ROWS.items():
        awake, asleep = (microseconds(ours, jostle_scene(count, sleep)) for sleep in (False, True))
        peer = microseconds(theirs, pymunk_scene(count)) if theirs else None
        beside = f"{peer:.2f} | {awake / peer:.1f}" if peer else " | "
        print(f"| {name} | {awake:.2f} | {asleep:.2f} | {beside} |")
    whole, steps = rollback_frame(200)
    print(f"\nA frame of rollback with 200 boxes takes {whole:.0f} µs, and its eight steps {steps:.0f} µs.")


if __name__ == "__main__":
    main()
