"""What the steps hand to each other. It is all in the target's axes, from the mover's origin."""

from typing import Annotated

from jostle.geometry.faceted import Facet, Faceted
from jostle.geometry.patch import Spot
from jostle.native import Array, Record, Ref, Vec3, cross, dot, maximum
from jostle.pipeline.narrowphase.work import Narrowphase

TRIALS = 128
SPOTS = 4096  # room for the points of listed trials
PAIR_SPOTS = 512  # the most of that room which one pair may take


class Meeting(Record):
    """A pair of bodies, and how they move within the step."""

    travel: Vec3  # m; of the mover's center of mass, relative to the target's
    swing: float  # m; the most that turning adds
    turn: Vec3  # rad; of the mover
    reach: float
    target_turn: Vec3
    target_reach: float
    travel_at_origin: Vec3  # of the mover's point there, relative to the target's
    place: int  # in `work.general`
    mover: int  # rows
    target: int
    first: int  # of its trials
    count: int

    def closing(self, normal: Vec3) -> float:
        """A bound on how much the gap along a normal shrinks."""
        own, others = cross(self.turn, normal).length(), cross(self.target_turn, normal).length()
        return maximum(dot(self.travel, normal, own * self.reach + others * self.target_reach), 0.0)

    def travel_at(self, point: Vec3) -> Vec3:
        return self.travel_at_origin + cross(self.turn - self.target_turn, point)


class Trial(Record):
    """The mover against the target, or against one of its triangles."""

    normal: Vec3  # from the mover
    gap: float  # FAR if it is out of reach
    point: Vec3  # of the mover's core: the nearest or the deepest
    is_doubtful: int  # it may be hidden, but only the general path can give it a normal of its own
    meeting: int
    part: int
    limit: float  # points with a larger gap are left out
    enough: float  # if no point is as deep as this, `point` is added
    sight: Vec3  # the direction along which the faces are clipped
    patch: int
    first_spot: int
    end_spot: int


class Gathering(Record):
    """A patch: a run of listed trials that share a normal."""

    normal: Vec3
    level: float  # the first one's triangle lies where normal · x ≥ level
    first: int
    count: int
    is_uneven: int
    manifold: int
    meeting: int
    part: int
    first_spot: int
    last_spot: int


class Bench(Record):
    work: Ref[Narrowphase]
    meetings: Annotated[Array[Meeting], TRIALS]
    trials: Annotated[Array[Trial], TRIALS]
    # The piece of the target in each trial, and then the mover of each meeting.
    shapes: Annotated[Array[Faceted], 2 * TRIALS]
    facets: Annotated[Array[Facet], 2 * TRIALS]  # for each trial the piece's, then for each the mover's
    listed: Annotated[Array[int], TRIALS]  # trials that give points
    patches: Annotated[Array[Gathering], TRIALS]
    spots: Annotated[Array[Spot], SPOTS]
    meeting_count: int
    trial_count: int
    listed_count: int
    patch_count: int
    spot_count: int
