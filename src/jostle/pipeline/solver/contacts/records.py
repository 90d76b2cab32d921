"""Contact constraints as the solver holds them, one in each lane of a block."""

from typing import Annotated

from jostle.math import Mat3, Vec3
from jostle.native import Array, Record
from jostle.native.runtime.layout import Struct
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.body_pair import BodyIndices


class ContactRow(Record, padding=4):
    """One direction in which a contact resists motion.

    Its angular Jacobians are multiplied by Sᵀ, the root of each body's inverse inertia. So the same vector
    turns the solver's angular velocity into speed, and an impulse into that angular velocity.
    """

    angular_a: Vec3  # −Sᵀ (r × direction)
    angular_b: Vec3  # Sᵀ (r × direction)
    speed: float  # at which the row opens at the velocities that the step began with
    impulse: float  # of one substep


class PointRow(Record, padding=4):
    """The row of one contact point along the normal."""

    row: ContactRow
    gap: float  # m, as the step begins
    effective_mass: float  # 0 where the manifold has no such point
    coupling: Annotated[Array[float], MAX_POINTS - 1]  # with each earlier point


class ContactConstraint(Record, padding=4):
    """A manifold that is ready to solve.

    A block has room only up to the last point that it needs, unless there is rolling friction. With one
    point it has none for the fields before `indices` either.
    """

    is_face: int  # More than two of its points touch, or did before they were merged.
    twist: ContactRow
    twist_mass: float
    twist_radius: float  # m; the mean distance of the points from their center
    indices: BodyIndices
    part_a: int  # as in the manifold, with `warm_start`
    part_b: int
    restitution: float
    closing_acceleration: float  # m/s² along the normal, from gravity and other forces
    normal: Vec3
    tangent: Vec3
    bitangent: Vec3
    inverse_mass_a: Vec3
    inverse_mass_b: Vec3
    inverse_mass_scale_a: float  # A hook may scale a body's inverse mass for this contact.
    inverse_mass_scale_b: float
    mass_scale: float  # s of its springs, as in `Softness`
    friction: float
    tangent_mass: float  # the effective mass that both tangent rows use
    tangent_rows: Annotated[Array[ContactRow], 2]
    total: Vec3  # the impulse of the finished substeps, along the normal, the tangent and the bitangent
    points: Annotated[Array[PointRow], MAX_POINTS]
    rolling_friction: float  # m; the coefficient × the radius
    rolling_mass: float
    rolling_rows: Annotated[Array[ContactRow], 3]

    @property
    def axes(self) -> Mat3:
        """The contact's frame: its normal and its two tangents."""
        return Mat3(self.normal, self.tangent, self.bitangent)

    def coupling(self, i: int, j: int) -> float:
        """The speed at one point that a unit impulse at another gives."""
        return self.points[max(i, j)].coupling[min(i, j)]


TWIST_LENGTH = Struct(ContactConstraint).offset("indices") // 4  # the numbers that a block of one point lacks


class CrowdMember(Record):
    """A body in a step in which some are deep inside each other."""

    delta_position: Vec3  # m, with which it begins the step
    overlaps: int  # how many bodies it is deep in
