"""`Character`, a kinematic character controller.

This is its Python side. The kernel in `collision/queries/character.py` plans each move by shape casts, and
this class turns the plan into a move of the kinematic body and into forces on what it pushes.
"""

from __future__ import annotations

import math
from typing import TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import Floats
from jostle.collision.queries.character import CharacterController, move_character
from jostle.constants import CHARACTER_SKIN, MAX_CHARACTER_SLOPE, MAX_FORCE, MAX_MASS, MAX_SIZE, MAX_SPEED
from jostle.math import sin_cos
from jostle.native import address_of
from jostle.shapes import Capsule
from jostle.shapes.base import size
from jostle.state.schema.body import AWAKE
from jostle.state.schema.component import Column
from jostle.world.attributes import Property, Strict, brief
from jostle.world.bodies import Bodies, Body
from jostle.world.camera import upward
from jostle.world.handles import Selection
from jostle.world.hits import Hit
from jostle.world.keywords import CharacterKeywords
from jostle.world.world import World

NO_ROTATION = {"angular_velocity": np.zeros((1, 3))}

CHARACTER_SETTINGS = {  # the largest value of each, and its meaning
    "step_height": (MAX_SIZE, "The highest step that it walks up, or down without falling, in m."),
    "max_slope": (MAX_CHARACTER_SLOPE, "The steepest ground that it stands on, in radians."),
    "mass": (MAX_MASS, "With which it weighs on a loose body underfoot, in kg."),
    "strength": (MAX_FORCE / MAX_SIZE, "The most force with which it pushes a loose body, in N."),
    "air_control": (MAX_SPEED, "How fast it gains the speed it wants while in the air, in m/s²."),
}


_State: TypeAlias = tuple[Body, Floats, World, Floats, dict[str, float]]  # without the native scratch


class Character(Strict):
    """A capsule that walks, slides along walls, climbs steps, rides platforms and pushes loose bodies.

    Call `move` before each step. All its state is that of its kinematic `body`, so snapshots rewind it.
    """

    __slots__ = ("_body", "_controller", "_settings", "_to_center", "_up", "_world")

    # Only the types are stated here. The properties are made from `CHARACTER_SETTINGS`.
    step_height: Property[float]
    max_slope: Property[float]
    mass: Property[float]
    strength: Property[float]
    air_control: Property[float]

    def __init__(
        self,
        world: World,
        position: ArrayLike = (0, 0, 0),
        *,
        height: float = 1.8,
        radius: float = 0.3,
        up: ArrayLike | None = None,
        step_height: float = 0.35,
        max_slope: float = math.pi / 4,
        mass: float = 70.0,
        strength: float = 500.0,
        air_control: float = 10.0,
        **components: Unpack[CharacterKeywords],
    ) -> None:
        """Add a character with its feet at `position` (m). `up` is against gravity unless given.

        `height` and `radius` are in m. Further keywords are components of its body, such as `mask`.
        """
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, not {type(world).__name__}")
        radius = size("radius", radius)
        height = float(checks.within("height", height, low=2 * radius, high=MAX_SIZE))
        top = upward(np.array(world.gravity, float)) if up is None else checks.unit_vector("up", up)
        values = step_height, max_slope, mass, strength, air_control
        self._set_up(world, top, dict(zip(CHARACTER_SETTINGS, values, strict=True)))
        self._to_center = self._up * (height / 2 + radius * CHARACTER_SKIN)
        x, y, z = self._up * math.copysign(1, self._up[2])  # a capsule is the same upside down
        self._body = world.add_body(
            Capsule(radius, height - 2 * radius),
            motion="kinematic",
            position=checks.position("position", position) + self._to_center,
            rotation=(-y, x, 0, 1 + z),
            **components,
        )

    def _set_up(self, world: World, up: Floats, settings: dict[str, float]) -> None:
        """Make the native controller, which is scratch memory and so is not pickled."""
        self._world, self._controller, self._up = world, CharacterController(), up
        self._controller._memory["capsule"]["up"] = up
        self._settings: dict[str, float] = {}
        for name, value in settings.items():
            self._set(name, value)

    def __getstate__(self) -> _State:
        return self._body, self._to_center, self._world, self._up, self._settings

    def __setstate__(self, state: _State) -> None:
        self._body, self._to_center = state[:2]
        self._set_up(*state[2:])

    @property
    def body(self) -> Body:
        """Its capsule, which queries, triggers and other bodies meet. Removing it ends the character."""
        return self._body

    @property
    def up(self) -> Floats:
        """The unit vector from its feet to its head."""
        return checks.frozen(self._up)

    @property
    def position(self) -> Floats:
        """Where its feet are, in m. Assigning it teleports the character, and leaves it at rest."""
        return checks.frozen(self._body.position - self._to_center)

    @position.setter
    def position(self, feet: ArrayLike) -> None:
        self._body.set(position=checks.position("position", feet) + self._to_center, velocity=(0, 0, 0))

    @property
    def velocity(self) -> Floats:
        """How fast it really went in the last step, in m/s."""
        selection = self._body._selection
        with selection.store.lock:
            body = selection.table.view[selection.rows()[0]]
            return checks.frozen((body["position"] - body["previous_position"]) / self._world.dt)

    @property
    def ground(self) -> Hit | None:
        """What it stands on now. There is none in the air, nor on a slope that is too steep."""
        with self._world._store.lock:
            return self._world._hit(self._run(only_find_ground=True)["ground"].tobytes())

    @property
    def on_ground(self) -> bool:
        """Whether it stands, and so can walk and jump."""
        return self.ground is not None

    def move(self, velocity: ArrayLike = (0, 0, 0), *, jump: float = 0.0) -> None:
        """Have it walk at a `velocity` (m/s, over the ground) in the next step, less the part along `up`.

        If it stands, it leaves the ground at the speed `jump` (m/s). Move platforms before this call.
        """
        wish = checks.within("velocity", velocity, (3,), low=-MAX_SPEED, high=MAX_SPEED)
        speed = checks.within("jump", jump, low=0, high=MAX_SPEED)
        store, fields = self._world._store, self._controller._memory
        with store.lock:
            store.require_idle()
            fields["desired_velocity"], fields["jump"] = wish, speed
            self._run(only_find_ground=False)
            rows = self._body._selection.rows()
            plan = {name: fields[name][None] for name in ("position", "previous_position", "velocity")}
            store.edit(rows, AWAKE | NO_ROTATION | plan, move=fields["arrival"][None])
            if len(shoves := fields["pushes"][: fields["push_count"]]):
                pushed = Selection.of_rows(store, store.bodies, shoves["row"].astype(np.int64))
                Bodies._many(pushed)._push(shoves["force"], shoves["torque"])

    def _run(self, only_find_ground: bool) -> Column:
        """Run the controller's kernel and return its fields.

        With `only_find_ground` it only looks for the ground.
        """
        row, table = int(self._body._selection.rows()[0]), self._world._store.bodies
        if not isinstance(table.column("shape")[row], Capsule):
            raise ValueError("a character's body must keep a Capsule as its shape")
        query_runner, fields = self._world._driver.current_query_runner(), self._controller._memory
        query_runner.set_filter(int(table.view["mask"][row]), [row], False)
        fields["row"], fields["only_find_ground"] = row, only_find_ground
        fields["capsule"]["search"]["query_filter"] = address_of(query_runner.query_filter)
        move_character(self._controller)
        return fields

    def _set(self, name: str, value: float) -> None:
        """Check a setting, and pass it on to the controller."""
        value = self._settings[name] = float(
            checks.within(name, value, low=0, high=CHARACTER_SETTINGS[name][0])
        )
        if name == "max_slope":
            self._controller.capsule.slope_sine, self._controller.capsule.slope_cosine = sin_cos(value)
        else:
            setattr(self._controller, name, value)

    def __repr__(self) -> str:
        return f"<Character at {brief(self.position)}>" if self._body.alive else "<Character, removed>"


def _property(name: str) -> property:
    return property(
        lambda self: self._settings[name],
        lambda self, value: self._set(name, value),
        doc=CHARACTER_SETTINGS[name][1],
    )


for _name in CHARACTER_SETTINGS:
    setattr(Character, _name, _property(_name))
