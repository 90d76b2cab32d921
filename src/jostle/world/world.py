"""`World`, the class that users start from.

It gets stepping and settings from `Stepping`, adding and removing from `Editing`, and queries from `Queries`.
This file adds hooks, robots, vehicles, the look-up of bodies and joints, and saving.
"""

from __future__ import annotations

import copy
import os
import reprlib
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH
from jostle.formats.mjcf import MjcfModel, read_mjcf
from jostle.formats.npz import write_npz
from jostle.formats.robot import Frame
from jostle.formats.urdf import read_urdf
from jostle.pipeline.events.reading import ContactForces, Events
from jostle.pipeline.hooks import HOOK_STAGES, Hook, hook_name
from jostle.state.schema.component import require_known
from jostle.state.schema.tables import SETTINGS
from jostle.state.snapshot import archive
from jostle.state.snapshot.contents import Contents
from jostle.state.storage.entities import Entities
from jostle.state.storage.store import Store
from jostle.world.attributes import Strict, brief
from jostle.world.bodies import Bodies, Body
from jostle.world.character import Characters
from jostle.world.editing import Editing
from jostle.world.handles import Selection
from jostle.world.joints import Joint, Joints
from jostle.world.keywords import SettingKeywords, spelled_out
from jostle.world.laws import Motor
from jostle.world.pickling import require_picklable
from jostle.world.queries import Queries
from jostle.world.robot import Robot
from jostle.world.robot_assembly import Assembly
from jostle.world.stepping import Stepping
from jostle.world.vehicle_design import Design, VehicleKeywords, Wheel
from jostle.world.vehicles import Vehicle, Vehicles, all_chassis
from jostle.world.visuals import VisualSources, loaded_visuals, saved_visuals

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

AnyHook = TypeVar("AnyHook", bound=Hook)


class World(Stepping, Editing, Queries, Strict):
    """A place where bodies move and collide. Each setting is a keyword here, and an assignable attribute."""

    __slots__ = ("_all", "_visuals")

    @spelled_out(SettingKeywords)
    def __init__(self, **settings: Unpack[SettingKeywords]) -> None:
        require_known(settings, [*SETTINGS, "threads"], "setting")
        self._hold(Store())
        self.threads = settings.pop("threads", None)
        self._store.configure(settings)

    def _hold(self, store: Store) -> None:
        super()._hold(store)
        self._visuals: VisualSources = {}
        self._all: tuple[tuple[int, int], Bodies] | None = None

    @property
    def contacts(self) -> ContactForces:
        """A row for each manifold that touched or pushed in the last step."""
        with self._store.lock:
            return self._driver.output.contacts()

    @property
    def events(self) -> Events:
        """What began or ceased to touch or overlap, and what broke, in the last call of `step`."""
        with self._store.lock:
            return self._driver.output.events()

    def on(self, stage: Literal["pairs", "contacts"]) -> Callable[[AnyHook], AnyHook]:
        """Return a decorator that has `function(world, rows)` called on each step's pairs or contacts."""
        after = list(HOOK_STAGES.values())[int(checks.choice("stage", stage, list(HOOK_STAGES)))]

        def add(function: AnyHook) -> AnyHook:
            if not callable(function):
                raise TypeError(f"a hook must be a function of (world, rows), got {reprlib.repr(function)}")
            with self._store.lock:
                self._store.require_idle()
                if (after, function) not in self._hooks.entries:
                    self._hooks.entries.append((after, function))
            return function

        return add

    def off(self, function: Hook) -> None:
        """Take a hook away."""
        with self._store.lock:
            self._store.require_idle()
            kept = [entry for entry in self._hooks.entries if entry[1] != function]
            if len(kept) == len(self._hooks.entries):
                raise ValueError(f"{reprlib.repr(function)} is not a hook of this world")
            self._hooks.entries = kept

    def add_urdf(
        self,
        path: str | os.PathLike[str],
        position: ArrayLike = (0, 0, 0),
        rotation: ArrayLike | Rotation = (0, 0, 0, 1),
        *,
        fixed_base: bool = False,
        motor: Motor | None = None,
        self_collide: bool = False,
        exact: bool = True,
        velocity_limits: bool = False,
    ) -> Robot:
        """Add the robot of a URDF file, with its root link at `position` (m) and `rotation`.

        `motor` goes on each of `Robot.joints`, capped by the file's effort; it may have a row a joint.
        With `velocity_limits`, each joint's `max_velocity` is the one in the file.
        """
        place = checks.position("position", position)
        base = Frame(place, checks.quaternion("rotation", rotation))
        given = {"fixed_base": fixed_base, "self_collide": self_collide, "exact": exact}
        given["velocity_limits"] = velocity_limits
        flags = {name: bool(checks.flags(name, value)) for name, value in given.items()}
        return Assembly(path, read_urdf(path), base, motor=motor, **flags).add_to(self)

    def add_mjcf(
        self,
        path: str | os.PathLike[str],
        position: ArrayLike = (0, 0, 0),
        rotation: ArrayLike | Rotation = (0, 0, 0, 1),
    ) -> Robot:
        """Add everything in a MuJoCo model, with the model's origin at `position` (m) and `rotation`.

        The world keeps its settings. One warning names all that would move otherwise in MuJoCo.
        """
        base = Frame(checks.position("position", position), checks.quaternion("rotation", rotation))
        model = read_mjcf(path)
        if model.sets_gravity and not np.allclose(model.gravity, self.gravity):
            model.omissions.append(f"its gravity of {brief(model.gravity)}, since the world keeps its own")
        return self._add_model(path, model, base)

    def _add_model(self, path: str | os.PathLike[str], model: MjcfModel, base: Frame) -> Robot:
        """Warn first, so that the world is unchanged if that raises."""
        if model.omissions:
            warnings.warn(f"{path}: jostle does not simulate {'; '.join(model.omissions)}", stacklevel=3)
        return Assembly(path, model.robot, base).add_to(self)

    @property
    def characters(self) -> Characters:
        """All the characters that are in the world now, by the ids of their bodies."""
        store = self._store
        with store.lock:
            rows = store.state.characters.view["row"].astype(np.int64)
            return Characters._many(Selection.of_rows(store, store.bodies, rows))

    @property
    def robots(self) -> list[Robot]:
        """The robots that still have a body in the world, in the order in which they were added."""
        with self._store.lock:
            return [Robot._of(self._store, record) for record in self._store.robots]

    @spelled_out(VehicleKeywords)
    def add_vehicle(
        self,
        chassis: Body,
        wheels: Wheel | Iterable[Wheel],
        *,
        forward: ArrayLike = (1, 0, 0),
        up: ArrayLike = (0, 0, 1),
        **drivetrain: Unpack[VehicleKeywords],
    ) -> Vehicle:
        """Put a dynamic body on wheels. `forward` and `up` are in its axes.

        What is not given of the engine, the gearbox, the suspension and the brakes suits its mass and size.
        """
        with self._store.lock:
            selection = self._own("chassis", chassis, Body)
            design = Design(self._store, int(selection.rows()[0]), wheels, (forward, up), drivetrain)
            self._store.add_vehicle(design.vehicle, design.wheels)
            return Vehicle._one(selection)

    @property
    def vehicles(self) -> Vehicles:
        """All the vehicles that are in the world now, by the id of the chassis."""
        with self._store.lock:
            return Vehicles._many(all_chassis(self._store))

    @property
    def joints(self) -> Joints:
        """All the joints that are in the world now, by id."""
        with self._store.lock:
            return Joints._many(Selection.of_all(self._store, self._store.joints))

    def joint(self, id_or_name: int | str) -> Joint:
        """Return the joint with this id, or the only one with this name."""
        return Joint._one(self._find(self._store.joints, id_or_name))

    @property
    def bodies(self) -> Bodies:
        """All the bodies that are in the world now, by id."""
        store, table = self._store, self._store.bodies
        with store.lock:
            members = table.next_id, table.removals
            if self._all is None or self._all[0] != members:
                self._all = members, Bodies._many(Selection.of_all(store, table))
            return self._all[1]

    def body(self, id_or_name: int | str) -> Body:
        """Return the body with this id, or the only one with this name."""
        return Body._one(self._find(self._store.bodies, id_or_name))

    def _find(self, table: Entities, id_or_name: int | str) -> Selection:
        """Select the one entity that has this id or name."""
        with self._store.lock:
            if isinstance(id_or_name, str):
                return Selection.of_name(self._store, table, id_or_name)
            return Selection.of_ids(self._store, table, checks.integers("id", id_or_name)[None])

    def select(self, ids: ArrayLike, missing: Literal["raise", "skip"] = "raise") -> Bodies:
        """Return the bodies with these ids, in this order.

        With `missing="skip"`, absent ones are left out.
        """
        skip = bool(checks.choice("missing", missing, ("raise", "skip")))
        wanted, store = checks.integers("ids", ids, (), ANY_LENGTH).reshape(-1), self._store
        with store.lock:
            return Bodies._many(Selection.of_ids(store, store.bodies, wanted, skip))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to an `.npz` file, for `jostle.load`. It appears whole or not at all."""
        if Path(path).suffix.lower() != ".npz":
            raise ValueError(f"a saved world's name must end in .npz, got {os.fspath(path)!r}")
        if self._hooks.entries:
            warnings.warn("a saved world holds no hooks: add them again with world.on", stacklevel=2)
        with self._store.lock:
            arrays = archive.encode(Contents.of(self._store), saved_visuals(self._store, self._visuals))
        write_npz(path, arrays)

    def __getstate__(self) -> dict[str, Any]:
        hooks = list(self._hooks.entries)
        for _, hook in hooks:
            require_picklable(hook, f"the hook {hook_name(hook)}", besides=(World, Store))
        return self._state_with(hooks) | {"visuals": saved_visuals(self._store, self._visuals)}

    def _state_with(self, hooks: list[tuple[int, Hook]]) -> dict[str, Any]:
        """Return what a pickle or a copy holds, with these hooks."""
        extra = getattr(self, "__dict__", {})  # a subclass's
        return {"store": self._store, "threads": self._threads, "hooks": hooks, "extra": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(state["store"])
        self.threads, self._hooks.entries = state["threads"], state["hooks"]
        self._visuals = loaded_visuals(self._store, state.get("visuals", {}))
        getattr(self, "__dict__", {}).update(state["extra"])

    def __copy__(self) -> Self:
        """Return an independent world in the same state, with the same hooks and visual meshes."""
        twin = type(self).__new__(type(self))
        twin.__setstate__(self._state_with(list(self._hooks.entries)) | {"store": copy.copy(self._store)})
        twin._visuals.update(self._visuals)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self._state_with([]), memo) | {"hooks": list(self._hooks.entries)})
        twin._visuals.update(self._visuals)
        return twin

    def __repr__(self) -> str:
        count = len(self._store.bodies) - self._store.bodies.dead
        return f"<World of {count} {'body' if count == 1 else 'bodies'} at {self.time:.6g} s>"
