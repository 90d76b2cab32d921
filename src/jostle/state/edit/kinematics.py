"""Works out the momentum, the energy and the response to impulses of some bodies, with NumPy.

Every operation is written out in the formulas of `jostle.math`, so the results do not depend on the CPU.
"""

from functools import cached_property

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import PARALLEL_LOCK_TOLERANCE
from jostle.math import Mat3, Quat, Vec3, cross, dot
from jostle.native import select
from jostle.shapes.algebra import columns, quaternion, stacked, transform, vector
from jostle.state.schema.body import ANGULAR_LOCK_BITS, LINEAR_LOCK_BITS
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities


def pose_matrix(position: Column, rotation: Column) -> Floats:
    """Return the 4 × 4 matrices that take points from body axes to the world's."""
    matrix = np.zeros((position.size // 3, 4, 4))
    for column, axis in enumerate(quaternion(rotation).unit().axes()):
        matrix[:, :3, column] = stacked(axis)
    matrix[:, :3, 3], matrix[:, 3, 3] = position, 1.0
    return matrix.reshape(*position.shape[:-1], 4, 4)


class Kinematics:
    """Reads some rows of the body table as rigid bodies. Indexing it by a name gives that column."""

    def __init__(self, table: Entities, rows: Ints) -> None:
        self._view, self._rows = table.view, rows

    def __getitem__(self, name: str) -> Column:
        return self._view[name][self._rows]

    @cached_property
    def rotation(self) -> Quat:
        return quaternion(self["rotation"])

    def arm_to(self, point: Floats) -> Vec3:
        """Return the vector r from the center of mass to a point."""
        return vector(point - self["position"]) - self.rotation.rotate(vector(self["center_of_mass"]))

    def moment(self, load: Floats, point: Floats) -> Floats:
        """Return the moment r × f about the center of mass, for a force or an impulse at a point."""
        return stacked(cross(self.arm_to(point), vector(load)))

    def velocity_at(self, point: Floats) -> Floats:
        """Return the velocity v + ω × r of the material at a point."""
        return stacked(vector(self["velocity"]) + cross(vector(self["angular_velocity"]), self.arm_to(point)))

    def momentum(self) -> Floats:
        """Return the linear momentum m v. An infinite mass counts as none."""
        return np.where(self["mass"] < np.inf, self["mass"], 0.0)[:, None] * self["velocity"]

    def angular_momentum(self) -> Floats:
        """Return the angular momentum R I Rᵀ ω.

        An infinite moment counts as none, and so do the products of inertia with its axis.
        """
        inertia, rotation = self["inertia"], self.rotation.unit()
        finite = inertia.diagonal(axis1=1, axis2=2) < np.inf
        inertia = np.where(finite[:, :, None] & finite[:, None, :], inertia, 0.0)
        angular_velocity = stacked(rotation.inverse().rotate(vector(self["angular_velocity"])))
        return stacked(rotation.rotate(vector(transform(inertia, angular_velocity))))

    def kinetic_energy(self) -> Floats:
        """Return the kinetic energy (p · v + L · ω) / 2."""
        linear = dot(vector(self.momentum()), vector(self["velocity"]))
        angular = dot(vector(self.angular_momentum()), vector(self["angular_velocity"]))
        return np.reshape((linear + angular) / 2, -1)

    def between_poses(self, alpha: Floats) -> tuple[Floats, Floats]:
        """Interpolate the pose to a fraction `alpha` of the last step.

        The rotation is a normalized linear blend, and the center of mass moves in a straight line.
        """
        before, after = self["previous_rotation"].astype(np.float64), self["rotation"].astype(np.float64)
        share, center = alpha.reshape(-1, 1), vector(self["center_of_mass"])
        before[(before * after).sum(axis=1) < 0] *= -1  # the short way around
        rotation = quaternion(before * (1 - share) + after * share).unit()
        start, end, now = (
            stacked(q.unit().rotate(center)) for q in (quaternion(before), self.rotation, rotation)
        )
        position = self["previous_position"] * (1 - share) + self["position"] * share
        return position + (start * (1 - share) + end * share - now), stacked(rotation).astype(np.float32)

    def velocity_from(self, impulse: Floats) -> Floats:
        """Return the change of velocity p / m that an impulse makes, on the axes that are not locked."""
        locked = self["lock"][:, None] & np.array(LINEAR_LOCK_BITS)
        return np.where(locked, 0.0, impulse / self["mass"][:, None])

    def angular_velocity_from(self, angular_impulse: Vec3) -> Floats:
        """Return the change of angular velocity I⁻¹ h that an angular impulse h makes.

        The table stores a factor L with L Lᵀ = I⁻¹, which is first rotated into world axes. A locked axis
        takes whatever impulse keeps it still, which amounts to projecting its row of L out of all rows.
        """
        root = Mat3(*(self.rotation.rotate(vector(column)) for column in self["inertia_root"].swapaxes(0, 1)))
        (lock,), rows = columns(self["lock"], 1), list(root.transposed())
        floors = [PARALLEL_LOCK_TOLERANCE**2 * dot(row, row) for row in rows]
        for axis, bit in enumerate(ANGULAR_LOCK_BITS):
            locked = lock & bit != 0
            if locked.any():
                along, square = rows[axis], dot(rows[axis], rows[axis])
                weight = select(locked & (square > floors[axis]), 1 / np.maximum(square, 1e-300), 0.0)
                rows = [row - along * (dot(row, along) * weight) for row in rows]
                rows[axis] = rows[axis] * ~locked
        transposed = Mat3(*rows)
        return stacked(transposed.project(transposed.apply(angular_impulse)))
