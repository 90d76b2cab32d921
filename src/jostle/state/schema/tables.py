"""Declares `State`, which is all the tables and settings as kernels see them.

A state always holds a batch of worlds. That of a `World` is a batch of one.
"""

from itertools import takewhile

from jostle import constants as limits
from jostle.math import Mat3, Point, Quat, Vec3
from jostle.native import Array, Double, Long, Record, integer, maximum, minimum, select
from jostle.native.runtime.layout import Growable, Struct
from jostle.state.schema.body import BodyState
from jostle.state.schema.character import CharacterState
from jostle.state.schema.component import component, declared
from jostle.state.schema.contact_cache import CachedManifold, CarriedForces
from jostle.state.schema.joint import Coupling, Effort, JointState, TendonTerm
from jostle.state.schema.rules import FLAG, between, bounded, whole
from jostle.state.schema.vehicle import VehicleState, WheelState

_COUNT_RULE = whole(1, limits.MAX_ITERATIONS)
_SPEED_RULE = between(0, limits.MAX_SPEED)


class Settings(Record):
    """The settings that all worlds of a batch share."""

    dt: Double = component(limits.DT, between(limits.MIN_DT, limits.MAX_DT), "The length of a step, in s.")
    substeps: int = component(limits.SUBSTEPS, _COUNT_RULE, "The parts into which the solver divides a step.")
    iterations: int = component(limits.ITERATIONS, _COUNT_RULE, "The solver's iterations in each substep.")
    contact_margin: float = component(
        limits.CONTACT_MARGIN, between(0, limits.MAX_SIZE), "How near bodies at rest get a contact, in m."
    )
    bounce_threshold: float = component(
        limits.BOUNCE_THRESHOLD, _SPEED_RULE, "Slower hits do not bounce, in m/s."
    )
    max_push_speed: float = component(limits.PUSH_SPEED, _SPEED_RULE, "How fast overlaps may part, in m/s.")
    warm_start: bool = component(True, FLAG, "Whether impulses carry over to the next step.")
    sleep: bool = component(False, FLAG, "Whether resting islands stop costing time.")
    sleep_speed: float = component(
        limits.SLEEP_SPEED, _SPEED_RULE, "The speed under which a body rests, in m/s."
    )
    incremental_static: bool = component(False, FLAG, "Whether the static tree is updated, not rebuilt.")
    incremental_dynamic: bool = component(False, FLAG, "Whether the dynamic tree is updated, not rebuilt.")


def substeps_of(settings: Settings) -> int:
    """Return the substeps of an island with light loads.

    With a warm start it takes half of `settings.substeps`, since the solver does not begin from zero. A very
    long step takes more.
    """
    half = maximum((settings.substeps + 1) >> 1, minimum(settings.substeps, limits.SUBSTEPS // 2))
    least = integer(settings.dt * limits.MIN_SUBSTEP_RATE)
    return maximum(select(settings.warm_start, half, settings.substeps), least)


class WorldState(Record):
    """What each world of a batch has for itself."""

    gravity: Vec3 = component(limits.GRAVITY, bounded(limits.MAX_SPEED), "In m/s².")
    failed: bool  # frozen, because a step would have made it non-finite


WORLD_SETTINGS = declared(WorldState)  # which may differ within a batch
SETTINGS = WORLD_SETTINGS | declared(Settings)


class Push(Record):
    """A force and a torque on a body's center of mass, in world axes, for some more steps."""

    row: int
    steps: int
    force: Vec3
    torque: Vec3
    pusher: Long  # the id of the character whose move made it, less that of the body; or 0


class Move(Record):
    """Where a kinematic body stops after some more steps. Its velocities already lead there."""

    row: int
    steps: int
    position: Point
    rotation: Quat
    coasts: bool  # It keeps its velocities on arrival.


class Acceleration(Record):
    """How a body of a robot accelerated in the last step: by origin + gradient × r at its point r."""

    row: int
    origin: Vec3  # m/s², in world axes
    gradient: Mat3  # 1/s², from body axes to the world's


ALL_TOUCH_ROLES = 0b111  # every bit that `Touch.roles` can have


class Touch(Record):
    """Two bodies that were in contact after the last step. The table is sorted by (a, b), with a < b."""

    a: Long  # ids, which outlive removal
    b: Long
    row_a: int  # −1 once a removed body's row is gone
    row_b: int
    world: int
    roles: int  # bit 0: solid contact; bit 1: a is a trigger around b; bit 2: b is one around a


class State(Record):
    """Everything that a step reads or writes, followed by the dirty flags that keep the caches up to date."""

    bodies: Array[BodyState]
    worlds: Array[WorldState]
    pushes: Array[Push]  # in the order given; export counts them down and drops them
    moves: Array[Move]  # at most one a body; export counts them down too
    accelerations: Array[Acceleration]  # in order of their rows
    joints: Array[JointState]
    efforts: Array[Effort]  # on joints; export counts them down too
    couplings: Array[Coupling]
    tendons: Array[TendonTerm]
    characters: Array[CharacterState]
    vehicles: Array[VehicleState]
    wheels: Array[WheelState]
    touching: Array[Touch]
    dormant: Array[Touch]  # the touches of sleepers with bodies that do not move either; not in `touching`
    carried: Array[CarriedForces]
    cached: Array[CachedManifold]
    settings: Settings
    time: Double
    steps: Long
    remainder: Double  # s that `advance` was given, and that no step has used yet

    # The dirty flags for the caches, which are not part of the state. The build stage reads and clears them.
    changed: Array[int]  # rows added, edited or removed; repeats do no harm
    joints_changed: bool  # joints came, went or were renumbered, or their `collide` or `exact` changed
    renumbered: bool  # rows moved, or anything else may have changed, so every cache is rebuilt
    was_rewound: bool  # a restore or a reset has rewritten the tables
    has_sleepers: bool  # some body may be asleep; whoever writes `asleep` sets this and the next
    new_sleepers: bool  # one of them may be missing from the sleeping tree

    # The dirty list for snapshots: the rows that steps have woken or put to sleep.
    switched: Array[int]
    switches_lost: bool  # the list grew as long as the body table, and was emptied

    # The solver writes here, and export swaps this with `carried` once the step is sure to be taken.
    next_carried: Array[CarriedForces]


# Snapshots, checksums and files hold every field of `State` before the dirty flags.
_FIELDS = dict(takewhile(lambda field: field[0] != "changed", Struct(State).fields.items()))
TABLES = {name: layout.item.dtype for name, layout in _FIELDS.items() if isinstance(layout, Growable)}
SCALARS = tuple(name for name in _FIELDS if name not in TABLES)

TOUCH_TABLES = "touching", "dormant"
TOUCH_IDS = [f"{table}.{end}" for table in TOUCH_TABLES for end in "ab"]
TOUCH_ROWS = [f"{table}.row_{end}" for table in TOUCH_TABLES for end in "ab"]

# The fields that hold rows, each with the table that it points into.
ROW_FIELDS = dict.fromkeys(["pushes.row", "moves.row", "accelerations.row", "characters.row"], "bodies")
ROW_FIELDS |= dict.fromkeys(["joints.a", "joints.b", *TOUCH_ROWS], "bodies")
ROW_FIELDS |= dict.fromkeys(["vehicles.row", "wheels.row"], "bodies")
ROW_FIELDS |= dict.fromkeys(
    ["efforts.row", "couplings.follower", "couplings.leader", "tendons.row"], "joints"
)

# The fields that hold ids, each with the table whose ids they are.
ID_FIELDS = dict.fromkeys(["bodies.id", *TOUCH_IDS, "carried.a", "carried.b"], "bodies")
ID_FIELDS |= dict.fromkeys(["cached.a", "cached.b"], "bodies")
ID_FIELDS |= {"joints.id": "joints"}
