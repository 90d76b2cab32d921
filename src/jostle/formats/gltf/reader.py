"""Turns the nodes of a glTF file into bodies and joints.

A node with a motion is a body, and takes the colliders below it. Any other collider is a static body.
"""

import os
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_FILE_NODES, MAX_SHARED_MESH_SCALE
from jostle.formats.gltf.document import PHYSICS, Document
from jostle.formats.gltf.frames import IDENTITY_NODE_FRAME, even_scale
from jostle.formats.gltf.geometry import GltfShapes
from jostle.formats.gltf.items import Item
from jostle.formats.gltf.joints import limits_and_motors
from jostle.formats.gltf.materials import (
    DEFAULT_LAYER_BIT,
    FULL_MASK,
    filter_components,
    material_components,
    unstated_friction_mode,
)
from jostle.formats.gltf.motion import motion_components
from jostle.formats.gltf.nodes import Hierarchy, SceneNode
from jostle.formats.gltf.visuals import GltfVisuals
from jostle.formats.scene import BodySpec, JointSpec, Scene
from jostle.shapes import Compound, Part, Shape
from jostle.shapes.algebra import compose, rotate

_OLD_SHAPES = "KHR_collision_shapes"  # went with a KHR_physics_rigid_bodies of another layout
_OTHER_DIALECTS = (
    *("MSFT_physics", "MSFT_rigid_bodies", "MSFT_collision_primitives", "KHR_rigid_bodies", _OLD_SHAPES),
    *("OMI_physics_body", "OMI_physics_shape", "OMI_physics_joint", "OMI_collider"),
)


def read_gltf(path: str | os.PathLike[str]) -> Scene:
    """Read the bodies and joints of a .gltf or .glb file, in the order of their nodes and in its axes."""
    with np.errstate(all="ignore"):  # what overflows is refused, with its place, where it is used
        reader = _GltfReader(document := Document(Path(path)))
        bodies = [reader.body(index) for index in reader.colliders]
        joints = reader.joints(bodies)
    visuals = GltfVisuals(document, reader.nodes, list(reader.colliders), bodies)
    render_meshes = [partial(visuals.render_meshes, body) for body in range(len(reader.colliders))]
    return Scene(bodies, (0.0, -9.81, 0.0), joints, render_meshes)


def _check_dialect(root: Item) -> None:
    """Refuse a file that has no physics, or has that of another extension, and say what to do."""
    used = {name.text() for name in root["extensionsUsed"]}
    used.update(name for owner in (root, *root["nodes"]) for name in owner["extensions"].names())
    others = [name for name in _OTHER_DIALECTS if name in used]
    if _OLD_SHAPES in used or (others and PHYSICS not in used):
        root.fail(f"uses {' and '.join(others)}; export it again with {PHYSICS} and KHR_implicit_shapes")
    if PHYSICS not in used:
        root.fail(f"has no physics: it does not use {PHYSICS}. Mesh.load reads its triangles")


class _PlacedShape(NamedTuple):
    """A shape in its body's frame, with its material and filter."""

    shape: Shape
    position: Floats
    rotation: Floats
    components: dict[str, Any]


class _GltfReader:
    """Gathers colliders into bodies."""

    def __init__(self, document: Document) -> None:
        hierarchy = Hierarchy(document.root)
        _check_dialect(document.root)
        self._tables = document.root["extensions"][PHYSICS]
        self._filters = filter_components(self._tables["collisionFilters"])
        self._friction_mode = unstated_friction_mode(self._tables["physicsMaterials"])
        self._geometries = GltfShapes(document, hierarchy)
        self._compounds: dict[Hashable, Compound] = {}
        self._all_nodes = document.root["nodes"]
        self.nodes = hierarchy.scene()

        # The nodes that become bodies, in the bodies' order, each with its colliders and triggers.
        colliders: dict[int, list[tuple[int, str]]] = {
            index: [] for index, node in self.nodes.items() if node.carrier == index
        }
        self._groups = self._trigger_groups()
        for index, node in self.nodes.items():
            for role, owner in ("collider", index), ("trigger", self._groups.get(index, index)):
                is_group = role == "trigger" and node.physics[role]["nodes"]
                if node.physics[role] and not is_group and node.frame.stretch.any():  # off at a scale of 0
                    body = owner if node.carrier is None else node.carrier
                    colliders.setdefault(body, []).append((index, role))
        self.colliders = dict(sorted(colliders.items()))

    def _trigger_groups(self) -> dict[int, int]:
        """Map each node that a trigger lists in its `nodes` to the node of that trigger."""
        groups = {}
        for index, node in self.nodes.items():
            trigger = node.physics["trigger"]
            if trigger and bool(trigger["geometry"]) == bool(trigger["nodes"]):
                trigger.expect("an object with exactly one of geometry and nodes")
            for entry in trigger["nodes"]:
                member = entry.index_in(self._all_nodes)
                if member not in self.nodes or not self.nodes[member].physics["trigger"]["geometry"]:
                    entry.fail("is not a node of the scene whose trigger has a geometry")
                groups[member] = index
        return groups

    def body(self, index: int) -> BodySpec:
        """Return the body of a node that has a motion, or a collider or a trigger that nothing carries."""
        node = self.nodes[index]
        frame, motion = node.frame, node.physics["motion"]
        components: dict[str, Any] = {
            "name": node.item["name"].text(""),
            "position": frame.position,
            "rotation": frame.rotation,
        }
        scale, members = even_scale(frame.stretch), self.colliders[index]
        if (
            not motion
            and members == [(index, "collider")]
            and not node.physics["collider"]["geometry"]["shape"]
            and scale
            and 1 / MAX_SHARED_MESH_SCALE <= scale <= MAX_SHARED_MESH_SCALE
        ):
            # A level's rocks and trees share one mesh, whatever their sizes.
            components["scale"] = scale
            colliders = [self._collider(index, "collider", node, IDENTITY_NODE_FRAME.stretch)]
        else:
            colliders = [self._collider(i, role, node, self.nodes[i].frame.stretch) for i, role in members]
        solids = [collider for collider in colliders if "trigger" not in collider.components]
        shared = _shared([collider.components for collider in solids or colliders])
        with node.item.blamed():
            shape = self._shape(colliders, shared)
            if not motion:
                return BodySpec(shape, components | shared | {"motion": "static"})
            has_volume = any(solid.shape.volume > 0 for solid in solids)
        return BodySpec(shape, components | shared | motion_components(motion, frame, has_volume))

    def joints(self, bodies: list[BodySpec]) -> list[JointSpec]:
        """Read the joints. The node that has the joint is its frame b, and the connected node its frame a.

        Only side b can be the world, so a frame a that has no body gets a static one, which is added to
        `bodies`.
        """
        places = {index: place for place, index in enumerate(self.colliders)}

        def body_of(node: SceneNode) -> int | None:
            index = node.solid if node.carrier is None else node.carrier
            return None if index is None else places.get(index)

        joints: list[JointSpec] = []
        for node in self.nodes.values():
            if not (joint := node.physics["joint"]):
                continue
            other = self.nodes.get(joint["connectedNode"].index_in(self._all_nodes))
            if other is None:
                joint["connectedNode"].fail("is a node that is not in the scene")
            descriptions = limits_and_motors(joint["joint"].entry_in(self._tables["physicsJoints"]))
            if len(joints) + len(descriptions) > MAX_FILE_NODES:
                joint.fail(f"takes the scene past the limit of {MAX_FILE_NODES} joints")
            if node.carrier == other.carrier:  # nothing could move
                continue
            if (a := body_of(other)) is None:
                a = len(bodies)
                bodies.append(BodySpec(None, {"position": other.frame.position, "motion": "static"}))
            frames = {"anchor": other.frame.position, "rotation": other.frame.rotation}
            frames |= {"anchor_b": node.frame.position, "rotation_b": node.frame.rotation}
            components = {"name": node.item["name"].text(""), "collide": joint["enableCollision"].flag()}
            for limits, motors in descriptions:
                joints.append(JointSpec(a, body_of(node), frames, limits, motors, components))
                components = components | {"name": ""}
        return joints

    def _collider(self, index: int, role: str, body: SceneNode, stretch: Floats) -> _PlacedShape:
        """Read a node's collider or trigger, and place it in the frame of its body."""
        node = self.nodes[index]
        collider = node.physics[role]
        part = self._geometries.part(collider["geometry"], index, stretch)
        components: dict[str, Any] = {"trigger": True}
        if role == "collider":
            material = collider["physicsMaterial"]
            material = material and material.entry_in(self._tables["physicsMaterials"])
            components = material_components(material, self._friction_mode)
        choice = collider["collisionFilter"]
        if not choice and role == "trigger" and index in self._groups:
            choice = self.nodes[self._groups[index]].physics["trigger"]["collisionFilter"]
        if choice:
            components |= self._filters[choice.index_in(self._tables["collisionFilters"])]
        else:
            components |= {"layer": DEFAULT_LAYER_BIT, "mask": FULL_MASK}
        position, rotation = node.frame.seen_from(body.frame)
        return _PlacedShape(
            part.shape,
            position + rotate(rotation, part.position),
            compose(rotation, part.rotation),
            components,
        )

    def _shape(self, colliders: list[_PlacedShape], shared: dict[str, Any]) -> Shape | None:
        """Make one shape of a body's colliders. Each part overrides the components that they do not share."""
        if not colliders:
            return None
        if len(colliders) == 1 and not colliders[0].position.any() and not colliders[0].rotation[:3].any():
            return colliders[0].shape
        parts = [
            Part(shape, position, rotation, **dict(own.items() - shared.items()))
            for shape, position, rotation, own in colliders
        ]
        key = tuple(part._digest for part in parts)
        if key not in self._compounds:
            self._compounds[key] = Compound(parts)
        return self._compounds[key]


def _shared(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the components on which all rows agree."""
    first = rows[0] if rows else {}
    return {name: value for name, value in first.items() if all(row[name] == value for row in rows)}
