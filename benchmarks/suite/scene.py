"""An engine-neutral scene: Z up, meters, kilograms, seconds, quaternions as xyzw."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.suite import rotations
from benchmarks.suite.rotations import Array

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]
Frame = tuple[Vec3, Quat]

G = 9.81
DT = 1 / 60
ZERO: Vec3 = (0.0, 0.0, 0.0)
IDENTITY: Quat = (0.0, 0.0, 0.0, 1.0)


def vec3(values: ArrayLike) -> Vec3:
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z


def quat(values: ArrayLike) -> Quat:
    x, y, z, w = np.asarray(values, float).tolist()
    return x, y, z, w


@dataclass(frozen=True)
class Sphere:
    radius: float


@dataclass(frozen=True)
class Box:
    half: Vec3


@dataclass(frozen=True)
class Capsule:
    """Lies along local Z. `half_height` covers the cylinder only, not the caps."""

    radius: float
    half_height: float


@dataclass(frozen=True)
class Cylinder:
    """Lies along local Z."""

    radius: float
    half_height: float


@dataclass(frozen=True)
class Compound:
    """Spheres and unturned boxes, each with the place of its center."""

    parts: tuple[tuple[Sphere | Box, Vec3], ...]


@dataclass(frozen=True, eq=False)
class Hull:
    """The convex hull of (n, 3) float32 points, with its center of mass at the origin."""

    points: Array


@dataclass(frozen=True, eq=False)
class Mesh:
    """Static only. (n, 3) float32 vertices; (m, 3) uint32 counter-clockwise triangles."""

    vertices: Array
    triangles: Array


Shape = Sphere | Box | Capsule | Cylinder | Compound | Hull | Mesh


def volume(shape: Shape) -> float:
    match shape:
        case Sphere(radius):
            return 4 / 3 * math.pi * radius**3
        case Box(half):
            return 8 * math.prod(half)
        case Capsule(radius, half_height):
            return math.pi * radius**2 * (2 * half_height + 4 / 3 * radius)
        case Cylinder(radius, half_height):
            return 2 * math.pi * radius**2 * half_height
        case Compound(parts):
            return sum(volume(part) for part, _ in parts)
    raise ValueError(f"a dynamic {type(shape).__name__} needs an explicit mass")


@dataclass
class Body:
    """One shape on one body.

    `friction` and `restitution` are what a contact between two bodies that both carry the
    value must get. Scenes never mix values, so an engine's mixing rule has no effect.
    A kinematic body keeps its initial velocity.
    """

    shape: Shape
    position: Vec3 = ZERO
    rotation: Quat = IDENTITY
    kind: Literal["static", "dynamic", "kinematic"] = "dynamic"
    velocity: Vec3 = ZERO
    angular_velocity: Vec3 = ZERO
    density: float = 1000.0
    mass: float | None = None
    friction: float = 0.6
    restitution: float = 0.0
    ccd: bool = False

    @property
    def total_mass(self) -> float:
        """`mass` if given, else density times volume."""
        return self.density * volume(self.shape) if self.mass is None else self.mass


@dataclass(frozen=True)
class BallJoint:
    a: int
    b: int
    anchor: Vec3


@dataclass(frozen=True)
class HingeJoint:
    """`limits` bound the turn of `b` relative to `a` about `axis`, in radians from the start."""

    a: int
    b: int
    anchor: Vec3
    axis: Vec3
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class FixedJoint:
    a: int
    b: int
    anchor: Vec3


@dataclass(frozen=True)
class DistanceJoint:
    """A rigid rod between the two body centers."""

    a: int
    b: int
    length: float


Joint = BallJoint | HingeJoint | FixedJoint | DistanceJoint


@dataclass
class Scene:
    """Joints name bodies by index and use world coordinates. Jointed bodies still collide."""

    bodies: list[Body] = field(default_factory=list)
    joints: list[Joint] = field(default_factory=list)
    gravity: Vec3 = (0.0, 0.0, -G)
    dt: float = DT
    sleep: bool = False

    def add(self, body: Body) -> int:
        self.bodies.append(body)
        return len(self.bodies) - 1

    @property
    def moving(self) -> list[int]:
        """Indices of the non-static bodies: the rows of `poses()` and `velocities()`."""
        return [i for i, body in enumerate(self.bodies) if body.kind != "static"]

    def joint_frames(self, main_axis: Vec3) -> list[list[Frame]]:
        """Each joint's frame in its bodies `a` and `b`, with a hinge's axis along `main_axis`."""
        if not self.joints:
            return []
        ends = [(self.bodies[joint.a], self.bodies[joint.b]) for joint in self.joints]
        centers = np.array([(a.position, b.position) for a, b in ends], float)
        into_body = rotations.inverse([(a.rotation, b.rotation) for a, b in ends])
        anchors, turns = centers.copy(), np.tile(IDENTITY, (len(ends), 1, 1))
        for i, joint in enumerate(self.joints):
            if not isinstance(joint, DistanceJoint):
                anchors[i] = joint.anchor
            if isinstance(joint, HingeJoint):
                turns[i] = rotations.between(main_axis, joint.axis)
        points = rotations.rotate(into_body, anchors - centers).tolist()
        quats = rotations.multiply(into_body, turns).tolist()
        return [
            [(tuple(p[end]), tuple(q[end])) for end in (0, 1)] for p, q in zip(points, quats, strict=True)
        ]
