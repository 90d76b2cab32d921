"""Checks a state that comes from outside, and completes it, so that kernels may trust it."""

import numpy as np

from jostle import constants as limits
from jostle.checks import require
from jostle.constants import SAVED_UNIT_TOLERANCE
from jostle.geometry.joint_axes import DISTANCE
from jostle.geometry.manifold.reduction import MAX_POINTS
from jostle.state.edit.bodies import geometry_of
from jostle.state.edit.masses import inverses
from jostle.state.schema.body import ALL_GIVEN, BODY_COMPONENTS, DYNAMIC, KINEMATIC
from jostle.state.schema.character import AIRBORNE, ASSIGNMENT_USED, CHARACTER_COMPONENTS
from jostle.state.schema.component import Column
from jostle.state.schema.joint import ACCELERATION_SPRING, JOINT_COMPONENTS, JOINT_KINDS
from jostle.state.schema.tables import (
    ALL_TOUCH_ROLES,
    ROW_FIELDS,
    SETTINGS,
    TOUCH_IDS,
    TOUCH_ROWS,
    TOUCH_TABLES,
)
from jostle.state.snapshot.contents import ENTITIES, Contents, meshes_in
from jostle.state.snapshot.vehicle_validation import VEHICLE_RANGES, check_vehicles
from jostle.state.storage.joint_bits import derive_bits, mark_driven

# These follow from the others, so they are not stored.
DERIVED = {"bodies.alive", "bodies.inverse_mass", "bodies.inertia_root", *TOUCH_ROWS}
DERIVED |= {"joints.alive", "joints.locked", "joints.driven", "joints.effort_bit"}

_ANY_FINITE, _UNBOUNDED, _COUNTER_RANGE = None, (-np.inf, np.inf), (0, 2**62)
_GAIN_RANGE, _STEPS_RANGE = (0, limits.MAX_GAIN), (1, limits.MAX_STEPS)
_DECLARED = {"bodies": BODY_COMPONENTS, "joints": JOINT_COMPONENTS, "settings": SETTINGS, "worlds": SETTINGS}
_DECLARED["characters"] = CHARACTER_COMPONENTS

# What a column may hold. One that is not listed may hold any finite number.
COLUMN_RANGES: dict[str, tuple[float, float] | None] = {
    f"{table}.{name}": item.rule.limits
    for table, components in _DECLARED.items()
    for name, item in components.items()
    if item.rule.limits
}
COLUMN_RANGES |= {
    # Steps and scales can take these beyond what a user may assign.
    **dict.fromkeys(["bodies.position", "bodies.velocity", "bodies.angular_velocity"], _ANY_FINITE),
    "bodies.center_of_mass": _ANY_FINITE,
    **dict.fromkeys(["bodies.inertia", "bodies.birth", "joints.birth"], _UNBOUNDED),
    **dict.fromkeys(["bodies.id", "joints.id", *TOUCH_IDS, "steps"], _COUNTER_RANGE),
    **dict.fromkeys(["carried.a", "carried.b", "cached.a", "cached.b"], _COUNTER_RANGE),
    **dict.fromkeys(["pushes.steps", "moves.steps", "efforts.steps"], _STEPS_RANGE),
    **{f"joints.axes.{name}": _GAIN_RANGE for name in ("limit_damping", "stiffness", "friction", "drag")},
    **{f"joints.axes.{name}": _GAIN_RANGE for name in ("armature", "limit_width", "limit_inertia")},
    "joints.axes.limit_impedance": (0, limits.MAX_IMPEDANCE),
    "joints.axes.max_velocity": (0, np.inf),
    **dict.fromkeys(["tendons.min_control", "tendons.min_force", "tendons.low"], (-np.inf, limits.MAX_FORCE)),
    **dict.fromkeys(
        ["tendons.max_control", "tendons.max_force", "tendons.high"], (-limits.MAX_FORCE, np.inf)
    ),
    "tendons.terms": (0, limits.MAX_JOINTS),
    "tendons.actuator": (-1, 2**31 - 1),
    **dict.fromkeys(["time", "remainder"], (0, 1e30)),
    **{
        f"characters.{name}": (-limits.MAX_SPEED, limits.MAX_SPEED)
        for name in ("velocity", "kick", "used_kick", "desired_velocity", "jump")
    },
    **dict.fromkeys(["characters.gait", "characters.planned_gait"], (0, AIRBORNE)),
    **dict.fromkeys(["characters.hits.body", "pushes.pusher"], (-(2**62), 2**62)),
    "characters.hits.part": (0, limits.MAX_TRIANGLES),
    "characters.assignment": (0, ASSIGNMENT_USED),
    "characters.hit_count": (0, limits.MAX_CHARACTER_HITS),
    "bodies.mass": (0, np.inf),
    "bodies.given": (0, ALL_GIVEN),
    "bodies.color": (-1, 1),
    **{f"{table}.roles": (1, ALL_TOUCH_ROLES) for table in TOUCH_TABLES},
    **{f"{table}.part_{end}": (0, limits.MAX_TRIANGLES) for table in ("carried", "cached") for end in "ab"},
    "cached.fingerprint": _UNBOUNDED,
    "cached.share": (0, 1),
    **{
        f"cached.{name}": (0, np.inf)
        for name in ("friction", "static_friction", "rolling_friction", "restitution")
    },
    **dict.fromkeys(["carried.count", "cached.count"], (0, MAX_POINTS)),
    "efforts.along": (0, DISTANCE),
    "joints.kind": (0, len(JOINT_KINDS) - 1),
    "joints.main_axis": (-1, DISTANCE),
    "joints.distance_axes": (0, 1),
    "joints.swing_axes": (0, 1),
    "joints.axes.low": (-np.inf, limits.MAX_POSITION),
    "joints.axes.high": (-limits.MAX_POSITION, np.inf),
    "joints.axes.limit_stiffness": (0, np.inf),
    "joints.axes.motor": (0, ACCELERATION_SPRING),
    "joints.axes.target": (-limits.MAX_POSITION, limits.MAX_POSITION),
    "joints.axes.target_velocity": (-limits.MAX_SPEED, limits.MAX_SPEED),
    "joints.axes.max_force": (0, np.inf),
    "joints.axes.damping": (-1, limits.MAX_GAIN),
}
COLUMN_RANGES |= VEHICLE_RANGES
_QUATERNION_COLUMNS = (
    "bodies.rotation",
    "bodies.previous_rotation",
    "moves.rotation",
    "joints.frame_a",
    "joints.frame_b",
)


def complete(contents: Contents) -> None:
    """Raise `ValueError` unless every number is valid. Then derive the other columns, and cook the shapes."""
    fields = {name: column for name, column in contents.fields().items() if name not in DERIVED}
    with np.errstate(all="ignore"):
        for name, column in fields.items():
            _check_range(name, column, range_of(name, contents))
        for name in _QUATERNION_COLUMNS:
            squares = (fields[name] * fields[name]).sum(axis=1)
            require(name, fields[name], abs(squares - 1) < SAVED_UNIT_TOLERANCE, "a unit quaternion", (4,))
        for table, next_id in zip(ENTITIES, contents.next_ids, strict=True):
            ids, rule = fields[f"{table}.id"], "above the one before, and below the next to be issued"
            _check_range("next_ids", np.array(next_id), _COUNTER_RANGE)
            require(f"{table}.id", ids, (np.diff(ids, prepend=-1) > 0) & (ids < next_id), rule)
            contents.tables[table]["alive"] = True
        _complete_joints(contents.tables)
        _check_tendons(contents.tables)
        _check_robots(contents)
        _check_characters(contents.tables["characters"])
        check_vehicles(contents.tables)
        _complete_touches(contents.tables)
        _complete_bodies(contents.tables, contents.objects["bodies"]["shape"])


def range_of(name: str, contents: Contents) -> tuple[float, float] | None:
    """Return the least and the greatest value that a column may hold, or None for any finite number."""
    if table := "worlds" if name.endswith(".world") else ROW_FIELDS.get(name):
        return -1 if name == "joints.b" else 0, len(contents.tables[table]) - 1
    return COLUMN_RANGES.get(name)


def _check_range(name: str, column: Column, ends: tuple[float, float] | None) -> None:
    """Require a column to lie within its range. A boolean's byte must be 0 or 1."""
    if column.dtype == bool:
        column, ends = column.view(np.uint8), (0, 1)
    if ends is None:
        require(name, column, np.isfinite(column), "finite")
    else:
        require(
            name, column, (column >= ends[0]) & (column <= ends[1]), f"between {ends[0]:g} and {ends[1]:g}"
        )


def _first_of_its_value(column: Column) -> Column:
    """Mark the entries whose value has not occurred before."""
    first = np.zeros(len(column), bool)
    first[np.unique(column, return_index=True)[1]] = True
    return first


def _complete_bodies(tables: dict[str, Column], shapes: Column) -> None:
    """Check the bodies and their moves, and derive the inverse masses and the geometry."""
    bodies, moved = tables["bodies"], tables["moves"]["row"]
    dynamic = bodies["motion"] == DYNAMIC
    require("bodies.world", bodies["world"], np.diff(bodies["world"], prepend=0) >= 0, "ascending")
    kinematic = bodies["motion"][moved] == KINEMATIC
    require("moves.row", moved, kinematic & _first_of_its_value(moved), "a kinematic body's, once")
    bodies["inverse_mass"], bodies["inertia_root"] = inverses(bodies["mass"], bodies["inertia"], ~dynamic)
    if any(
        "_solid" not in vars(mesh) for shape in set(shapes[dynamic].tolist()) for mesh in meshes_in(shape)
    ):
        raise ValueError("a Mesh on a dynamic body must come with its solid")
    bodies["geometry"] = geometry_of(shapes, bodies["motion"])


def _complete_joints(tables: dict[str, Column]) -> None:
    """Check the joints with their efforts and couplings, and derive the bits `locked` and `driven`."""
    joints, efforts, worlds = tables["joints"], tables["efforts"], tables["bodies"]["world"]
    followers, leaders = tables["couplings"]["follower"], tables["couplings"]["leader"]
    a, b, low = joints["a"], joints["b"], joints["axes"]["low"]
    require("joints.b", b, (a != b) & ((b < 0) | (worlds[a] == worlds[b])), "another body in the world of a")
    require("joints.axes.low", low, low <= joints["axes"]["high"], "at most the high limit")
    for name, rows in (
        ("efforts.row", efforts["row"][efforts["along"] == 0]),
        ("couplings.follower", followers),
        ("couplings.leader", leaders),
        ("tendons.row", tables["tendons"]["row"]),
    ):
        require(name, rows, joints["main_axis"][rows] >= 0, "a joint that has a main axis")
    sound = (followers != leaders) & (worlds[a[followers]] == worlds[a[leaders]])
    rule = "listed once, and another joint in the world of its leader"
    require("couplings.follower", followers, sound & _first_of_its_value(followers), rule)
    derive_bits(joints)
    mark_driven(joints, efforts, np.concatenate([followers, leaders]))


def _check_tendons(tables: dict[str, Column]) -> None:
    """Check that each tendon is a whole run of terms within one world, and that its ranges are in order."""
    terms, joints = tables["tendons"], tables["joints"]
    lengths, worlds = terms["terms"], tables["bodies"]["world"][joints["a"][terms["row"]]]
    starts, expected = np.flatnonzero((lengths > 0) | (np.arange(len(terms)) == 0)), np.zeros_like(lengths)
    expected[starts] = np.diff(starts, append=len(terms))
    require("tendons.terms", lengths, lengths == expected, "the length of the run that it starts")
    rises = np.diff(worlds, prepend=0)
    in_order = (rises == 0) | ((rises > 0) & (lengths > 0))
    require("tendons.row", terms["row"], in_order, "in the world of its tendon, with the worlds ascending")
    for low, high in ("min_control", "max_control"), ("min_force", "max_force"), ("low", "high"):
        require(f"tendons.{low}", terms[low], terms[low] <= terms[high], f"at most {high}")


def _check_robots(contents: Contents) -> None:
    """Check that the robots' living bodies are just those that have accelerations."""
    bodies, rows = contents.tables["bodies"], contents.tables["accelerations"]["row"]
    own_ids = bodies["id"] % max(contents.next_ids[0] // max(len(contents.tables["worlds"]), 1), 1)
    claimed = np.concatenate([np.zeros(0, np.int64), *(robot.bodies for robot in contents.robots)])
    if not np.array_equal(rows, np.flatnonzero(np.isin(own_ids, claimed))):
        raise ValueError("accelerations.row must list the bodies of the robots, in order")


def _check_characters(characters: Column) -> None:
    """Check that the characters are sorted by their bodies, and that each has a direction for up."""
    rows, up = characters["row"], characters["up"]
    require("characters.row", rows, np.diff(rows, prepend=-1) > 0, "above the one before")
    require("characters.up", up, abs((up * up).sum(axis=1) - 1) < SAVED_UNIT_TOLERANCE, "a unit vector", (3,))


def _complete_touches(tables: dict[str, Column]) -> None:
    """Check that the touching pairs are sorted and in one table only, and find the rows of their ids."""
    ids = np.append(tables["bodies"]["id"], 2**63 - 1)
    for name in TOUCH_TABLES:
        touches = tables[name]
        a, b = touches["a"], touches["b"]
        rise_a, rise_b = np.diff(a, prepend=-1), np.diff(b, prepend=-1)
        ordered = (a < b) & ((rise_a > 0) | ((rise_a == 0) & (rise_b > 0)))
        require(f"{name}.a", a, ordered, "below b, with the pairs ascending")
        for end in "ab":
            rows = ids.searchsorted(touches[end])
            touches[f"row_{end}"] = np.where(ids[rows] == touches[end], rows, -1)
    ends = np.array([np.concatenate([tables[name][end] for name in TOUCH_TABLES]) for end in "ab"])
    if not np.diff(ends[:, np.lexsort(ends)]).any(axis=0).all():
        raise ValueError("a pair of bodies must not be in both touching and dormant")
