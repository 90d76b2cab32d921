"""`load`, which makes a world from a saved file, a glTF scene, a URDF robot or a MuJoCo model."""

import os
from pathlib import Path
from typing import Unpack

from jostle.errors import FormatError
from jostle.formats.mjcf import read_mjcf
from jostle.formats.npz import read_npz
from jostle.formats.robot import IDENTITY_FRAME
from jostle.state.snapshot import archive, unpacked
from jostle.world.keywords import SettingKeywords
from jostle.world.robot_assembly import add_generic_joint
from jostle.world.visuals import loaded_visuals
from jostle.world.world import World


def is_robot(path: str | os.PathLike[str]) -> bool:
    """Whether the name is that of a URDF, or of a xacro file that expands to one."""
    return Path(path).suffix.lower() in (".urdf", ".xacro")


def load(path: str | os.PathLike[str], **settings: Unpack[SettingKeywords]) -> World:
    """Open a saved world, a glTF or GLB scene with `KHR_physics_rigid_bodies`, a URDF, or a MuJoCo model.

    The keywords are those of `World`, and take the place of a saved world's own settings.
    A scene keeps its own axes, so gravity is along −Y unless given. Bodies take their nodes' names.
    A robot comes as from `World.add_urdf`, with no floor and no motors.
    A MuJoCo model, whose name ends in `.xml`, brings its gravity and its time step.
    """
    world = World(**settings)
    if is_robot(path):
        world.add_urdf(path)
        return world
    if Path(path).suffix.lower() in (".xml", ".mjcf"):
        model = read_mjcf(path)
        try:
            own: SettingKeywords = {
                "gravity": model.gravity,
                "dt": model.timestep,
                "substeps": model.substeps,
            }
            world = World(**own | settings)
        except ValueError as error:
            raise FormatError(f"{path}: <option>: {error}") from None
        world._add_model(path, model, IDENTITY_FRAME)
        return world
    if Path(path).suffix.lower() == ".npz":
        arrays = read_npz(path)
        snapshot = unpacked(arrays, path)
        try:
            world.restore(snapshot)
            world._visuals = loaded_visuals(world._store, archive.visuals_in(arrays))
        except ValueError as error:
            raise FormatError(f"{path}: {error}") from None
        for name, value in settings.items():
            setattr(world, name, value)
        return world
    if Path(path).suffix.lower() not in (".gltf", ".glb"):
        raise FormatError(f"{path}: the name of a scene must end in .npz, .gltf, .glb, .urdf, .xacro or .xml")
    from jostle.formats.gltf import read_gltf

    scene = read_gltf(path)
    if "gravity" not in settings:
        world.gravity = scene.gravity
    for number, (shape, components) in enumerate(scene.bodies):
        try:
            world.add_body(shape, **components)
        except ValueError as error:
            raise FormatError(f"{path}: body {(components.get('name') or number)!r}: {error}") from None
    for number, render_meshes in enumerate(scene.render_meshes):
        world._visuals[number] = scene.bodies[number].shape, render_meshes
    bodies = list(world.bodies) if scene.joints else []
    for number, joint in enumerate(scene.joints):
        try:
            add_generic_joint(world, joint, bodies)
        except ValueError as error:
            raise FormatError(f"{path}: joint {(joint.components['name'] or number)!r}: {error}") from None
    return world
