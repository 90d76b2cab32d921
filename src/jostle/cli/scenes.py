"""Opens the SCENE argument of a command, which is a demo's name or a file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from jostle.world import World


def open_scene(scene: str) -> World:
    """Make the world of a demo, or else load it from a file."""
    from jostle.demos import DEMOS
    from jostle.world.loading import is_robot, load

    if scene in DEMOS:
        return DEMOS[scene]()
    if not os.path.exists(scene):
        raise click.UsageError(f"{scene!r} is neither a file nor a demo ({', '.join(DEMOS)})")
    return _standing(scene) if is_robot(scene) else load(scene)


def _standing(path: str) -> World:
    """Stand a robot on a floor, with motors that hold its pose."""
    from jostle.shapes import Plane
    from jostle.shapes.algebra import rotate
    from jostle.shapes.surface import triangles
    from jostle.world import Motor, World

    world = World()
    robot = world.add_urdf(path, motor=Motor(target=0))
    for joint in robot.joints:
        if joint.kind != "generic":
            joint.target = joint.position
    bottoms = {
        body: body.position[2]
        + rotate(body.rotation.astype(float), triangles(body.shape).vertices)[:, 2].min()
        for body in robot.bodies
        if body.shape
    }
    base, lowest = robot.bodies[0], min(bottoms.values() or [link.position[2] for link in robot.links])
    # An arm stands on its base, and topples unless bolted down. What has no colliders falls through.
    if not bottoms or (len(robot.joints) and bottoms.get(base) == lowest):
        base.motion = "static"
    robot.bodies.position -= (0, 0, lowest)
    world.add_body(Plane(), name="floor")
    return world
