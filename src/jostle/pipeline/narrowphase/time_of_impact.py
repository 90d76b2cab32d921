"""Time of impact: decides whether a leaf pair that is still apart must be measured again, later in the step.

A speculative contact is a plane, and would also stop what only passes by. So where the gap would close, both
bodies coast on to that moment and are measured again, until they touch or are seen to miss. For straight
motion this is conservative advancement (Mirtich 1996), which is Newton's method on the gap and never
overshoots. Times are fractions of the step.
"""

from collections.abc import Callable
from dataclasses import dataclass

from jostle.collision.collider import margin_between
from jostle.constants import CLOSING_ERROR, FAR, MAX_ADVANCE_TURN, SLOP
from jostle.geometry.cooking.records import BOX, HULL, ROUND
from jostle.math import ZERO, Vec3, cross, dot
from jostle.native import maximum, minimum, negate, reciprocal, select, single, where_needed
from jostle.pipeline.narrowphase.posed_leaves import PosedLeaf


def surface_rotation(leaf: PosedLeaf) -> Vec3:
    """Returns the part of a leaf's rotation that moves its surface. A round shape turns in place about Z."""
    is_round = (leaf.kind < HULL) & (leaf.kind != BOX)
    turn = select(is_round, leaf.delta_rotation.across(leaf.axes.z), leaf.delta_rotation)
    return select((leaf.kind == ROUND) & (leaf.bounding_radius == 0), ZERO, turn)


@dataclass(frozen=True)
class RelativeMotion:
    """How the surface of a moves against that of b in a whole step, in world axes."""

    travel: Vec3  # of a's origin
    delta_rotation: Vec3  # rad
    angular_bound: float  # m; the most that turning adds
    arc_error: float  # m; the part of that by which the origin leaves its straight path
    angle: float  # rad; the most by which the motion itself changes direction
    margin: float

    @staticmethod
    def of(a: PosedLeaf, b: PosedLeaf) -> "RelativeMotion":
        """Returns the relative motion of two leaves whose bodies coast through the step."""
        rotation_a, rotation_b = surface_rotation(a), surface_rotation(b)
        orbit_a, orbit_b = cross(a.delta_rotation, a.arm), cross(b.delta_rotation, b.arm)
        carried = cross(rotation_b, single(a.position - b.position))
        travel, turn = a.travel - b.travel + orbit_a - orbit_b - carried, rotation_a - rotation_b
        turns = (
            select(dot(o, o) > 0, x.delta_rotation, t)
            for x, o, t in ((a, orbit_a, rotation_a), (b, orbit_b, rotation_b))
        )
        angle = maximum(*(turn.length() for turn in turns))
        # A point that circles by an angle θ leaves its tangent by θ / 2 of its path. No turn, however
        # large, moves a point by more than twice its radius.
        arc_error = minimum(angle / 2, 2.0) * (abs(orbit_a) + abs(orbit_b) + abs(carried)).length()
        angular_bound = minimum(turn.length(), 2.0) * a.bounding_radius + arc_error
        return RelativeMotion(travel, turn, angular_bound, arc_error, angle, margin_between(a, b))

    def closing(self, point: Vec3, normal: Vec3) -> float:
        """Returns by how much the gap shrinks in a step at a point, which is given from a's origin."""
        return dot(self.travel + cross(self.delta_rotation, point), normal)

    @property
    def limit(self) -> float:
        """The largest gap that can matter."""
        return self.margin + self.angular_bound + self.travel.length()


@dataclass(frozen=True)
class Advance:
    """The outcome of one measurement: whether it gives a contact, and when to measure again."""

    is_close: bool  # It is close enough to give a contact as it lies now.
    is_apart: bool  # Such a contact is a miss: it is only there in case a body changes course.
    next_time: float  # at which it must be measured again, or 0

    @property
    def is_final(self) -> bool:
        """Whether it gives a contact, and no later measurement can replace that."""
        return self.is_close & (self.next_time == 0)


def next_advance(
    motion: RelativeMotion,
    time: float,
    normal: Vec3,
    gap: float,
    witness: Vec3,
    support: Callable[[Vec3], Vec3],
    allowed_depth: float,
) -> Advance:
    """Takes one step of conservative advancement, from the gap that was measured at `time`.

    `witness` and `support` are of a's core, relative to its origin. Its rotation may sink it by up to
    `allowed_depth`.
    """
    remaining, closing = 1 - time, motion.closing(witness, normal)
    safe_gap = gap * (1 - CLOSING_ERROR)

    def time_to_impact() -> float:
        """Returns the time until the first point arrives, or until the tangents cease to hold."""
        max_delay = minimum(
            MAX_ADVANCE_TURN * reciprocal(motion.angle) + FAR * (motion.angle == 0), remaining
        )
        soonest = select(
            closing * max_delay > safe_gap, gap / closing, select(max_delay < remaining, max_delay, FAR)
        )

        def with_rotation() -> float:
            """Returns that time, or an earlier one if the rotation brings another support point in first."""
            point = support(normal.plus(cross(normal, motion.delta_rotation), max_delay))
            height, rate = gap + dot(support(normal) - point, normal), motion.closing(point, normal)
            arrival = minimum(maximum(height, allowed_depth) / rate, max_delay)
            return minimum(select(rate * max_delay > height + SLOP, arrival, FAR), soonest)

        return where_needed(may_close & (motion.angular_bound > SLOP), with_rotation, soonest)

    touches = gap <= SLOP
    may_close = negate(touches) & (
        safe_gap < maximum(dot(motion.travel, normal), 0.0) * remaining + motion.angular_bound
    )
    delay = where_needed(may_close & (remaining > 0), time_to_impact, FAR)
    # A gap that was only seen on the way has a normal that does not hold at the start.
    is_close = touches | (time == 0) & (gap < motion.margin + maximum(closing, 0.0))
    return Advance(is_close, negate(touches), select(delay < FAR, minimum(time + delay, 1.0), 0.0))


def start_gap(gap: float, closing: float, time: float) -> float:
    """Returns the gap with which a point must begin the step, so that it has the given one at `time`."""
    return select(time > 0, maximum(maximum(gap + closing * time, gap), 0.0), gap)
