"""`Character`, `Characters` and `BatchCharacters`: handles to kinematic character controllers.

A character is a kinematic body and a row of the table of characters. The kernels in
`collision/queries/character*.py` plan its moves by shape casts.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats, Ints
from jostle.collision.queries.character_calls import GROUND_TASK, MOVE_TASK, ROOM_TASK
from jostle.collision.queries.records import QueryHit
from jostle.constants import MAX_CHARACTER_HITS, MAX_MASS, MAX_SIZE, MAX_SPEED, MIN_MASS
from jostle.errors import RemovedError
from jostle.native.runtime.calls import direct
from jostle.pipeline.driver import Driver
from jostle.state.edit import characters
from jostle.state.edit.arguments import NO_ARGUMENT, Quantity
from jostle.state.schema.character import ASSIGNED, CHARACTER_COMPONENTS
from jostle.state.schema.component import Column, Component
from jostle.world import character_bodies as capsules
from jostle.world.attributes import Property, brief
from jostle.world.batch_handles import BatchBodies, Flags, _BatchHandle
from jostle.world.bodies import VECTOR, Bodies, Body, Flag, Real, Reals
from jostle.world.character_control import (
    CHARACTER_REFUSALS,
    DESIRED_VELOCITY,
    FLIGHT,
    JUMP_SPEED,
    attend,
    control,
)
from jostle.world.editing import Editing
from jostle.world.handles import Handle, Selection, Several
from jostle.world.hits import Hit, Hits
from jostle.world.keywords import CharacterOptions, spelled_out
from jostle.world.stepping import Stepping

_NEW_HEIGHT = Quantity("height", (), (0, MAX_SIZE))
_FLIGHTS = FLIGHT.packed(0), FLIGHT.packed(1)
_NO_NUMBER = JUMP_SPEED.packed(0)
_TELEPORTED = dict.fromkeys(
    ["velocity", "kick", "used_kick", "carried", "jump", "assignment", "gait", "has_moved"], 0
)


class _CharacterHandle(Handle, Generic[Real, Flag]):
    """What the handles share. For many characters, an argument is one value for all, or has a row each."""

    __slots__ = ()

    # These lines only give types. The properties are made below, from `jostle.state.schema.character`.
    step_height: Property[Real]
    max_slope: Property[Real]
    strength: Property[Real]
    air_control: Property[Real]
    pushable: Property[Flag]

    @property
    def alive(self) -> Flag:
        """Whether its body is still in the world."""
        return self._reading(self._alive())  # type: ignore[no-any-return]

    @property
    def position(self) -> Floats:
        """Where its feet are, in m. Assigning it teleports the character, and leaves it at rest."""
        return self._read(characters.read_feet, VECTOR)  # type: ignore[no-any-return]

    @position.setter
    def position(self, feet: ArrayLike) -> None:
        places, selection = (
            checks.position("position", self._flat("position", feet, 1), self._count),
            self._selection,
        )
        with selection.store.lock:
            depth = capsules.feet_depths(selection.store, selection.rows())
            Bodies._many(selection).set(
                position=places + self._field("up") * depth[:, None], velocity=(0, 0, 0)
            )
            self._assign(_TELEPORTED)

    @property
    def velocity(self) -> Floats:
        """How fast it really went in the last step, in m/s. Assign it for a double jump or a knock-back.

        The next move starts from that. It leaves the ground if it has an upward part, and otherwise skids.
        """
        return self._read(characters.read_character_velocities, VECTOR)  # type: ignore[no-any-return]

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        given = self._flat("velocity", value, 1)
        velocity = checks.within("velocity", given, (3,), self._count, low=-MAX_SPEED, high=MAX_SPEED)
        self._assign({"velocity": velocity, "kick": 0, "used_kick": 0, "assignment": ASSIGNED})

    @property
    def up(self) -> Floats:
        """The unit vector from its feet to its head."""
        return self._reading(self._field("up"))  # type: ignore[no-any-return]

    @property
    def radius(self) -> Real:
        """The radius of its capsule, in m."""
        return self._reading(self._sizes()[0])  # type: ignore[no-any-return]

    @property
    def height(self) -> Real:
        """The height of its capsule, in m. Assign it to crouch, or to stand up where that `fits`."""
        return self._reading(self._sizes()[1])  # type: ignore[no-any-return]

    @height.setter
    def height(self, value: ArrayLike) -> None:
        selection = self._selection
        with selection.store.lock:
            heights = self._heights(value)
            has_room = self._control(ROOM_TASK, bool, _NEW_HEIGHT.packed(heights))
            given = heights[0, ...] if self._count is None else heights
            checks.require(
                "height", given, has_room.reshape(given.shape), "one for which there is room; see fits"
            )
            capsules.resize(selection.store, selection.rows(), heights, self._field("up"))

    def fits(self, height: ArrayLike) -> Flag:
        """Say whether there is room for it to stand so many m tall, with its feet where they are."""
        with self._selection.store.lock:
            return self._reading(self._control(ROOM_TASK, bool, _NEW_HEIGHT.packed(self._heights(height))))  # type: ignore[no-any-return]

    @property
    def mass(self) -> Real:
        """In kg: with which it weighs on a loose body underfoot, and resists impulses and knocks."""
        return self._reading(np.asarray(Bodies._many(self._selection).mass))  # type: ignore[no-any-return]

    @mass.setter
    def mass(self, value: ArrayLike) -> None:
        mass = checks.within("mass", self._flat("mass", value, 0), (), self._count, low=0, high=MAX_MASS)
        Bodies._many(self._selection).mass = np.maximum(mass, MIN_MASS)

    @property
    def on_ground(self) -> Flag:
        """Whether it stands, and so can walk and jump."""
        return self._reading(self._grounds()["body"] >= 0)  # type: ignore[no-any-return]

    def move(self, velocity: ArrayLike = (0, 0, 0), *, jump: ArrayLike = 0.0, fly: ArrayLike = False) -> Flag:
        """Have it walk at a `velocity` (m/s, over the ground) in the next step, less the part along `up`.

        If it stands, it takes off at the speed `jump` (m/s), and this returns True. With `fly`, all of
        `velocity` counts and gravity does not. Move platforms before this call.
        """
        if type(fly) is bool:
            flight = _FLIGHTS[fly]
        else:
            flight = FLIGHT.packed(checks.flags("fly", self._flat("fly", fly, 0), (), self._count))
        arguments = self._pack(JUMP_SPEED, jump), self._pack(DESIRED_VELOCITY, velocity), flight
        return self._reading(self._control(MOVE_TASK, bool, *arguments))  # type: ignore[no-any-return]

    def _call(self, function: Callable[..., Any], *arguments: object) -> None:
        store = self._selection.store
        with store.lock:
            while status := direct(function)(store.editor_pointer, self._selection.packed(), *arguments):
                attend(store, status)

    def _driver(self) -> Driver:
        """Return the driver of its world. A handle may outlive that, and then needs a stand-in for it."""
        store = self._selection.store
        if (owner := store.owner()) is None:
            owner = Stepping()
            owner._hold(store)
            owner.threads, store.owner = 1, lambda: owner
        return owner._driver  # type: ignore[no-any-return]

    def _control(
        self, task: int, dtype: Any, number: bytes, velocity: bytes = NO_ARGUMENT, fly: bytes = NO_ARGUMENT
    ) -> Column:
        """Run a task of the controller, and return its result for each character."""
        selection, count = self._selection, 1 if self._count is None else self._count
        result = bytes(1 + count * np.dtype(dtype).itemsize)
        with selection.store.lock:
            control(self._driver(), task, selection.packed(), result, number, velocity, fly)
        return np.ndarray(count, dtype, result)

    def _grounds(self) -> Column:
        return self._control(GROUND_TASK, _HIT_TYPE, _NO_NUMBER)

    def _indices(self) -> Ints:
        indices = characters.indices_of(self._selection.store, self._selection.rows())
        if np.count_nonzero(indices < 0):
            raise ValueError(CHARACTER_REFUSALS[characters.NO_CHARACTER])
        return indices

    def _field(self, name: str) -> Column:
        with self._selection.store.lock:
            return self._selection.store.state.characters.view[name][self._indices()]

    def _assign(self, values: Mapping[str, Any]) -> None:
        with self._selection.store.lock:
            characters.assign(self._selection.store, self._indices(), values)

    def _sizes(self) -> tuple[Floats, Floats]:
        with self._selection.store.lock:
            return capsules.sizes(self._selection.store, self._selection.rows())

    def _heights(self, value: ArrayLike) -> Floats:
        """Check a height, and return it with a row for each character."""
        radii = self._sizes()[0]
        heights = capsules.checked_height(
            self._flat("height", value, 0), radii[0] if self._count is None else radii, self._count
        )
        return np.broadcast_to(heights, len(radii))

    def _hit_columns(self) -> dict[str, Column]:
        """Return the hits of the last moves, in which misses fill up each character's row."""
        with self._selection.store.lock:
            hits, is_used = (
                self._field("hits"),
                np.arange(MAX_CHARACTER_HITS) < self._field("hit_count")[:, None],
            )
        return {
            "body": np.where(is_used, hits["body"] + self._selection.ids[:, None], -1),
            "distance": np.where(is_used, hits["distance"].astype(np.float64), np.inf),
            "point": np.where(is_used[..., None], hits["point"], np.nan),
            "normal": hits["normal"],
            "part": np.where(is_used, hits["part"], -1),
        }


_HIT_TYPE = QueryHit.dtype()


def _property(component: Component) -> property:
    """Make the property that reads and assigns one setting."""
    name = component.name

    def assign(self: _CharacterHandle[Any, Any], value: object) -> None:
        self._assign({name: component.encode(self._flat(name, value, 0), self._count)})

    return property(lambda self: self._reading(self._field(name)), assign, doc=component.doc)


for _component in CHARACTER_COMPONENTS.values():
    setattr(_CharacterHandle, _component.name, _property(_component))


def _add(
    handle: _CharacterHandle[Any, Any],
    world: object,
    feet: Floats,
    count: int | None,
    keywords: Mapping[str, Any],
) -> None:
    """Add characters to a world, and make a new handle refer to them."""
    if not isinstance(world, Editing):
        raise TypeError(f"world must be a World, not {type(world).__name__}")
    options = dict(keywords)
    velocity = options.pop("velocity", None)
    if velocity is not None:
        velocity = checks.within("velocity", velocity, (3,), count, low=-MAX_SPEED, high=MAX_SPEED)
    with world._store.lock:
        Handle.__setstate__(
            handle, (None, {"_selection": capsules.add(world, feet, count, options), "_count": count})
        )
        if velocity is not None:
            handle.velocity = velocity


class Character(_CharacterHandle[float, bool]):
    """A capsule that walks, slides along walls, climbs steps, rides platforms and pushes loose bodies.

    Call `move` before each step. All that it holds is part of its world's state.
    """

    __slots__ = ()

    @spelled_out(CharacterOptions)
    def __init__(
        self, world: Editing, position: ArrayLike = (0, 0, 0), **keywords: Unpack[CharacterOptions]
    ) -> None:
        """Add a character to a `World`, with its feet at `position` (m). `up` is against gravity by default.

        The keywords are its properties, and components of its body such as `mask`.
        """
        _add(self, world, checks.position("position", position), None, keywords)

    @classmethod
    def of(cls, body: Body) -> Self:
        """Return the character of a body. A kinematic capsule that has none gets one, with the defaults."""
        if not isinstance(body, Body):
            raise TypeError(f"body must be a Body, got {reprlib.repr(body)}")
        with body._selection.store.lock:
            capsules.adopt(body, None, {})
        return cls._one(body._selection)

    def __setstate__(self, state: Any) -> None:
        if len(state) == 5:  # Release 0.1.0 kept the settings outside the world.
            body, _, _, up, settings = state
            capsules.adopt(body, up, settings)
            state = None, {"_selection": body._selection, "_count": None}
        getattr(self, "__dict__", {}).update(state[0] or {})  # a subclass's
        super().__setstate__(state)

    @property
    def body(self) -> Body:
        """Its capsule, which queries, triggers and other bodies meet. Removing it ends the character."""
        return Body._one(self._selection)

    @property
    def ground(self) -> Hit | None:
        """What it stands on now. There is none in the air, nor on a slope that is too steep."""
        store = self._selection.store
        with store.lock:
            distance, point, id, normal, part, row, *_ = self._grounds()[0].item()
            if id < 0:
                return None
            return Hit(
                Body._one(Selection.of_row(store, store.bodies, row)),
                distance,
                point.copy(),
                normal.copy(),
                part,
            )

    @property
    def hits(self) -> Hits:
        """What its last move ran into, in order, with a row for each surface."""
        columns = self._hit_columns()
        return Hits(**{name: column[columns["body"] >= 0] for name, column in columns.items()})

    def __repr__(self) -> str:
        try:
            return f"<Character at {brief(self.position)}>"
        except (RemovedError, ValueError):
            return "<Character, removed>"


class _ManyCharacters(_CharacterHandle[Reals, Flags]):
    """The members whose results have rows."""

    __slots__ = ()

    def _hits(self, columns: Mapping[str, Column] | NDArray[Any]) -> Hits:
        return Hits(*(self._reading(columns[name]) for name in Hit._fields))

    @property
    def ground(self) -> Hits:
        """What each stands on now. It is a miss for one that does not stand."""
        return self._hits(self._grounds())

    @property
    def hits(self) -> Hits:
        """What the last move of each ran into. Each has a row of six hits, which misses fill up."""
        return self._hits(self._hit_columns())


class Characters(Several[Character], _ManyCharacters):
    """A fixed list of characters, which move in one call. Each argument and member has a row a character."""

    __slots__ = ()
    _item = Character

    @spelled_out(CharacterOptions)
    def __init__(self, world: Editing, position: ArrayLike, **keywords: Unpack[CharacterOptions]) -> None:
        """Add a character to a `World` for each row of `position` (m), with the keywords of `Character`."""
        feet = checks.position("position", position, ANY_LENGTH).reshape(-1, 3)
        _add(self, world, feet, len(feet), keywords)

    @property
    def body(self) -> Bodies:
        """Their capsules. Removing one ends its character."""
        return Bodies._many(self._selection)


class BatchCharacters(_BatchHandle, _ManyCharacters):
    """A character or several in the worlds of a batch, with the properties and methods of `Characters`.

    Readings have a leading world axis, and values broadcast to that as in NumPy.
    """

    __slots__ = ()
    _table = "bodies"

    @property
    def body(self) -> BatchBodies:
        """Their capsules."""
        return BatchBodies._at(self._batch, self._grid())

    def _hits(self, columns: Mapping[str, Column] | NDArray[Any]) -> Hits:
        own = {name: columns[name] for name in Hit._fields}
        return super()._hits(own | {"body": self._batch._template.own_ids("bodies", own["body"])})
