"""`World`: bodies, settings and the passing of time."""

from __future__ import annotations

import copy
import os
import reprlib
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY, Ints
from jostle.constants import MAX_COEFFICIENT, MAX_POSITION
from jostle.formats.npz import write_npz
from jostle.formats.scene import Skin
from jostle.formats.urdf import Frame, read_urdf
from jostle.pipeline.events.reading import ContactForces, Events
from jostle.pipeline.hooks import HOOK_STAGES, Hook
from jostle.shapes import Shape
from jostle.state.edit import bodies as editing
from jostle.state.edit import joints as joint_editing
from jostle.state.schema.component import Column, require_known
from jostle.state.schema.tables import SETTINGS
from jostle.state.snapshot import archive
from jostle.state.snapshot.contents import Contents
from jostle.state.storage.entities import Entities
from jostle.state.storage.store import NO_ROWS, Store
from jostle.world.attributes import Strict
from jostle.world.bodies import Bodies, Body
from jostle.world.handles import Handle, Selection
from jostle.world.joint_kinds import JointKind
from jostle.world.joints import Joint, Joints
from jostle.world.keywords import BodyKeywords, JointKeywords, SettingKeywords, Shapes, spelled_out
from jostle.world.laws import Motor
from jostle.world.queries import Queries
from jostle.world.robot import Assembly, Robot
from jostle.world.stepping import Stepping

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

Removable: TypeAlias = Body | Bodies | Joint | Joints
# For drawing, and not state: by id, the shape that a file gave a body, and what reads its meshes.
Visuals: TypeAlias = dict[int, tuple[Shape | None, Callable[[], list[Skin] | None]]]
AnyHook = TypeVar("AnyHook", bound=Hook)


class World(Stepping, Queries, Strict):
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
        self._visuals: Visuals = {}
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
        """A decorator: have `function(world, rows)` called in each step, on its pairs or its contacts."""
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

    @spelled_out(BodyKeywords)
    def add_body(self, shape: Shape | None, **components: Unpack[BodyKeywords]) -> Body:
        """Add a body. The keywords are its components, the properties of `Body`."""
        return Body._one(self._add(1, editing.checked({"shape": shape, **components}, None)))

    @spelled_out(BodyKeywords)
    def add_bodies(self, shape: Shapes, **components: Unpack[BodyKeywords]) -> Bodies:
        """Add many bodies. The shape and each component are one value for all, or have a row a body."""
        return Bodies._many(self._add(*editing.rows_given({"shape": shape, **components})))

    def _add(self, count: int, values: dict[str, Column]) -> Selection:
        store = self._store
        with store.lock:
            return Selection(store, store.bodies, *editing.add(store, count, values))

    @spelled_out(JointKeywords)
    def add_joint(
        self, kind: JointKind, a: Body, b: Body | None = None, **components: Unpack[JointKeywords]
    ) -> Joint:
        """Join body `a` to body `b`, or to the world. The keywords are properties of `Joint`.

        The anchors and axes of `kind` are in world coordinates, with the bodies where they are now.
        """
        with self._store.lock:
            rows_a = self._own("a", a, Body).rows()
            rows_b = joint_editing.THE_WORLD if b is None else self._own("b", b, Body).rows()
            return Joint._one(self._join(kind, rows_a, rows_b, None, components))

    @spelled_out(JointKeywords)
    def add_joints(
        self,
        kind: JointKind,
        bodies_a: Body | Iterable[Body],
        bodies_b: Body | Iterable[Body | None] | None = None,
        **components: Unpack[JointKeywords],
    ) -> Joints:
        """Add many joints. Each argument, those of `kind` too, is one value for all or has a row a joint."""
        with self._store.lock:
            rows_a, rows_b = self._ends("bodies_a", bodies_a, False), self._ends("bodies_b", bodies_b, True)
            ends = (bodies_a, rows_a), (bodies_b, rows_b)
            counts = [len(rows) for given, rows in ends if isinstance(given, Iterable)]
            if len(set(counts)) > 1:
                raise ValueError(f"bodies_a has {counts[0]} bodies, but bodies_b has {counts[1]}")
            count = counts[0] if counts else _kind(kind)._count()
            return Joints._many(self._join(kind, rows_a, rows_b, count, components))

    def _ends(self, name: str, bodies: object, or_world: bool) -> Ints:
        if bodies is None and or_world:
            return joint_editing.THE_WORLD
        if isinstance(bodies, Bodies | str) or not isinstance(bodies, Iterable):
            return self._own(name, bodies, Body, Bodies).rows()
        rows = (
            joint_editing.THE_WORLD
            if body is None and or_world
            else self._own(f"{name}[{i}]", body, Body).rows()
            for i, body in enumerate(bodies)
        )
        return np.concatenate([NO_ROWS, *rows])

    def _join(
        self, kind: JointKind, a: Ints, b: Ints, count: int | None, components: JointKeywords
    ) -> Selection:
        store, plan = self._store, _kind(kind)._plan_for(count)
        return Selection(store, store.joints, *joint_editing.add(store, plan, a, b, count, components))

    def couple(
        self, follower: Joint | Joints, leader: Joint | Joints, ratio: ArrayLike = 1, offset: ArrayLike = 0
    ) -> None:
        """Gear two joints, so that `follower.position` = `ratio` × `leader.position` + `offset`.

        Force passes both ways. A joint follows one leader: coupling it again replaces the first.
        """
        with self._store.lock:
            followers = self._own("follower", follower, Joint, Joints).rows()
            leaders, count = self._own("leader", leader, Joint, Joints).rows(), follower._count
            if isinstance(leader, Joints) and len(leaders) != len(followers):
                raise ValueError(f"there are {len(followers)} followers, but {len(leaders)} leaders")
            ratios = checks.within("ratio", ratio, (), count, low=-MAX_COEFFICIENT, high=MAX_COEFFICIENT)
            offsets = checks.within("offset", offset, (), count, low=-MAX_POSITION, high=MAX_POSITION)
            joint_editing.couple(self._store, followers, leaders, ratios, offsets)

    def uncouple(self, follower: Joint | Joints) -> None:
        """Let joints stop following their leaders."""
        with self._store.lock:
            rows = self._own("follower", follower, Joint, Joints).rows()
            self._store.edit_joints(*self._store.joints.coupling(rows, None))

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
    ) -> Robot:
        """Add the robot of a URDF file, with its root link at `position` (m) and `rotation`.

        `motor` goes on each of `Robot.joints`, capped by the file's effort; it may have a row a joint.
        """
        place = checks.within("position", position, (3,), low=-MAX_POSITION, high=MAX_POSITION)
        base = Frame(place, checks.quaternion("rotation", rotation))
        given = {"fixed_base": fixed_base, "self_collide": self_collide, "exact": exact}
        flags = {name: bool(checks.flags(name, value)) for name, value in given.items()}
        return Assembly(path, read_urdf(path), base, motor=motor, **flags).add_to(self)

    def remove(self, items: Removable | Iterable[Removable]) -> None:
        """Take bodies or joints out of the world. A body takes its joints along. Repeats do no harm."""
        store = self._store
        lone = isinstance(items, Handle | str) or not isinstance(items, Iterable)
        selections = [
            self._own("what is removed", item, Body, Bodies, Joint, Joints)
            for item in ([items] if lone else items)  # type: ignore[union-attr]
        ]
        with store.lock:
            bodies, joints = (
                np.concatenate([NO_ROWS, *(some.rows() for some in selections if some.table is table)])
                for table in (store.bodies, store.joints)
            )
            store.remove(bodies, joints)

    def _own(self, name: str, handle: object, *kinds: type[Handle]) -> Selection:
        if not isinstance(handle, kinds):
            expected = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"{name} must be a {expected}, got {reprlib.repr(handle)}")
        if handle._selection.store is not self._store:
            raise ValueError(f"{handle!r} belongs to another world")
        return handle._selection

    @property
    def joints(self) -> Joints:
        """All the joints that are in the world now, by id."""
        with self._store.lock:
            return Joints._many(Selection.of_all(self._store, self._store.joints))

    def joint(self, id_or_name: int | str) -> Joint:
        """The joint with this id, or the only one with this name."""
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
        """The body with this id, or the only one with this name."""
        return Body._one(self._find(self._store.bodies, id_or_name))

    def _find(self, table: Entities, id_or_name: int | str) -> Selection:
        with self._store.lock:
            if isinstance(id_or_name, str):
                return Selection.of_name(self._store, table, id_or_name)
            return Selection.of_ids(self._store, table, checks.integers("id", id_or_name)[None])

    def select(self, ids: ArrayLike, missing: Literal["raise", "skip"] = "raise") -> Bodies:
        """The bodies with these ids, in this order. With `missing="skip"`, only those that are there."""
        skip = bool(checks.choice("missing", missing, ("raise", "skip")))
        wanted, store = checks.integers("ids", ids, (), ANY).reshape(-1), self._store
        with store.lock:
            return Bodies._many(Selection.of_ids(store, store.bodies, wanted, skip))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to an `.npz` file, for `jostle.load`. It appears whole or not at all."""
        if Path(path).suffix.lower() != ".npz":
            raise ValueError(f"a saved world's name must end in .npz, got {os.fspath(path)!r}")
        self._warn_of_hooks("a saved world")
        with self._store.lock:
            arrays = archive.encode(Contents.of(self._store))
        write_npz(path, arrays)

    def _warn_of_hooks(self, holder: str) -> None:
        if self._hooks.entries:
            warnings.warn(f"{holder} holds no hooks: add them again with world.on", stacklevel=3)

    def __getstate__(self) -> dict[str, Any]:
        self._warn_of_hooks("a pickled world")
        return self._state_with([])

    def _state_with(self, hooks: list[tuple[int, Hook]]) -> dict[str, Any]:
        extra = getattr(self, "__dict__", {})  # a subclass's
        return {"store": self._store, "threads": self._threads, "hooks": hooks, "extra": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(state["store"])
        self.threads, self._hooks.entries = state["threads"], state["hooks"]
        getattr(self, "__dict__", {}).update(state["extra"])

    def __copy__(self) -> Self:
        """An independent world in the same state, with the same hooks and visual meshes."""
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


def _kind(kind: object) -> JointKind:
    if not isinstance(kind, JointKind):
        raise TypeError(f"kind must be a kind of joint such as Hinge(anchor, axis), got {reprlib.repr(kind)}")
    return kind
