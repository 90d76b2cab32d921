"""The methods of `World` that add and remove bodies and joints.

They are a class of their own so that code which fills a world, such as the assembly of a robot, can use them
without importing `World`, which in turn offers `add_urdf`.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import Ints
from jostle.constants import MAX_COEFFICIENT, MAX_POSITION
from jostle.shapes import Shape
from jostle.state.edit import bodies as editing
from jostle.state.edit import joints as joint_editing
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.entities import NO_ROWS
from jostle.state.storage.store import Store
from jostle.world.bodies import Bodies, Body, pack_components
from jostle.world.handles import LONE_HANDLE, Handle, Selection
from jostle.world.joint_kinds import JointKind
from jostle.world.joints import Joint, Joints
from jostle.world.keywords import BodyKeywords, JointKeywords, Shapes, spelled_out

Removable: TypeAlias = Body | Bodies | Joint | Joints

_THE_WORLD = np.array([-1])  # as the row of a body
_PACKED_WORLD = packed_rows(_THE_WORLD)


class Editing:
    """Checks the arguments of an addition or a removal, and passes them on to `jostle.state.edit`."""

    __slots__ = ()
    _store: Store

    @spelled_out(BodyKeywords)
    def add_body(self, shape: Shape | None, **components: Unpack[BodyKeywords]) -> Body:
        """Add a body. The keywords are its components, the properties of `Body`."""
        store, (arguments, others) = self._store, pack_components(LONE_HANDLE, components)
        with store.lock:
            row = editing.add_one(store, shape, others, arguments)
            return Body._one(Selection.of_row(store, store.bodies, row))

    @spelled_out(BodyKeywords)
    def add_bodies(self, shape: Shapes, **components: Unpack[BodyKeywords]) -> Bodies:
        """Add many bodies. The shape and each component are one value for all, or have a row a body."""
        store, (count, values) = self._store, editing.rows_given({"shape": shape, **components})
        with store.lock:
            start = editing.add(store, count, values)
            return Bodies._many(Selection.of_rows(store, store.bodies, np.arange(start, start + count)))

    @spelled_out(JointKeywords)
    def add_joint(
        self, kind: JointKind, a: Body, b: Body | None = None, **components: Unpack[JointKeywords]
    ) -> Joint:
        """Join body `a` to body `b`, or to the world. The keywords are properties of `Joint`.

        The anchors and axes of `kind` are in world coordinates, with the bodies where they are now.
        """
        store = self._store
        with store.lock:
            rows_a = self._own("a", a, Body).packed()
            rows_b = _PACKED_WORLD if b is None else self._own("b", b, Body).packed()
            row = joint_editing.add(store, _kind(kind)._plan_for(None), rows_a, rows_b, None, components)
            return Joint._one(Selection.of_row(store, store.joints, row))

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
            store, plan = self._store, _kind(kind)._plan_for(count)
            start = joint_editing.add(
                store, plan, packed_rows(rows_a), packed_rows(rows_b), count, components
            )
            return Joints._many(Selection.of_rows(store, store.joints, np.arange(start, start + count)))

    def _ends(self, name: str, bodies: object, or_world: bool) -> Ints:
        """Return the rows of the bodies at one end of some joints.

        With `or_world`, None stands for the world.
        """
        if bodies is None and or_world:
            return _THE_WORLD
        if isinstance(bodies, Bodies | str) or not isinstance(bodies, Iterable):
            return self._own(name, bodies, Body, Bodies).rows()
        rows = (
            _THE_WORLD if body is None and or_world else self._own(f"{name}[{i}]", body, Body).rows()
            for i, body in enumerate(bodies)
        )
        return np.concatenate([NO_ROWS, *rows])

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

    def remove(self, items: Removable | Iterable[Removable]) -> None:
        """Take bodies or joints out of the world. A body takes its joints along. Repeats do no harm."""
        store = self._store
        if isinstance(items, Body):
            with store.lock:
                return store.remove(self._own("what is removed", items, Body).rows())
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
        """Return a handle's selection, after checking its type and that it belongs to this world."""
        if not isinstance(handle, kinds):
            expected = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"{name} must be a {expected}, got {reprlib.repr(handle)}")
        if handle._selection.store is not self._store:
            raise ValueError(f"{handle!r} belongs to another world")
        return handle._selection


def _kind(kind: object) -> JointKind:
    if not isinstance(kind, JointKind):
        raise TypeError(f"kind must be a kind of joint such as Hinge(anchor, axis), got {reprlib.repr(kind)}")
    return kind
