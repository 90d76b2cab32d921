"""The state as kernels see it: a batch of worlds, of which a `World` has one."""

from jostle.native import Array, Double, Long, Point, Quat, Record, Vec3
from jostle.state.body import BodyState


class Settings(Record):
    dt: Double
    substeps: int
    iterations: int
    contact_margin: float
    bounce_threshold: float
    max_push_speed: float
    warm_start: bool
    sleep: bool
    incremental_static: bool
    incremental_dynamic: bool


class WorldState(Record):
    gravity: Vec3
    failed: bool  # frozen, because a step would have made it non-finite


class Push(Record):
    """A force and a torque on a body's center of mass, in world axes, for some more steps."""

    row: int
    steps: int
    force: Vec3
    torque: Vec3


class Move(Record):
    """Where a kinematic body stops after some more steps. Its velocities already lead there."""

    row: int
    steps: int
    position: Point
    rotation: Quat


class Touch(Record):
    """Two bodies that were in contact after the last step. The table is sorted by (a, b), with a < b."""

    a: Long  # ids, which outlive removal
    b: Long
    roles: int  # bit 0: solid contact; bit 1: a is a trigger around b; bit 2: b is one around a


class State(Record):
    bodies: Array[BodyState]
    worlds: Array[WorldState]
    pushes: Array[Push]  # in the order given; export counts them down and drops them
    moves: Array[Move]  # at most one a body; likewise
    touching: Array[Touch]
    settings: Settings
    time: Double
    steps: Long

    # Not state, but news for the caches. Build takes it in and clears it.
    changed: Array[int]  # rows added, edited or removed; repeats do no harm
    renumbered: bool  # rows moved, or anything else may have changed: start afresh
