"""The collision world: every collider, in three BVHs for static, dynamic and sleeping bodies."""

from typing import Annotated

from jostle.collision.collider import NO_TREE, Collider, slot_of
from jostle.constants import MAX_TREE_WEAR
from jostle.geometry.bvh.bounds import NOWHERE
from jostle.geometry.bvh.tree import ARITY, Child, Tree
from jostle.geometry.cooking.records import Placement
from jostle.native import Array, Byte, Long, Record, kernel, maximum

KEPT, UPDATED, REBUILT = range(3)


class BodyTree(Record):
    """A tree whose items are rows of the body table, with a root for each world."""

    tree: Tree
    starts: Array[int]  # where each world's leaves begin, during a build
    size: int  # how many bodies belong in it
    wear: float  # how far updates have moved its leaves since it was built, in their own sizes
    incremental: bool
    outdated: bool  # some leaf is missing or misplaced
    stale: bool  # it must be rebuilt
    last_update: int  # KEPT, UPDATED or REBUILT, since the last step

    def is_worn(self, others: int) -> bool:
        """Says whether a rebuild is the better buy, if it also takes the time of so many other bodies."""
        return self.wear > MAX_TREE_WEAR * (self.size + others) + ARITY

    def leaf(self, place: int) -> Child:
        return self.tree.child_at(place)

    @kernel
    def holds(self, collider: Collider) -> bool:
        """Says whether the collider has a leaf here with exactly its bounds."""
        if self.stale or collider.place < 0:
            return False
        old, new = self.leaf(collider.place).bounds, collider.bounds
        return maximum(abs(old.low - new.low), abs(old.high - new.high)).largest() == 0

    @kernel
    def vacate(self, place: int) -> None:
        """Takes a leaf out.

        The boxes above it stay as they are, which is safe because they are only too large.
        """
        if not self.stale:
            self.leaf(place).bounds, self.leaf(place).link = NOWHERE, 0
            self.wear += 1.0
            self.outdated = True


class Identity(Record):
    """The few fields of a body that the loops over all pairs need, packed closely for the cache."""

    id: Long
    fingerprint: Long  # with `warm_start`; 0 for a body whose contacts are never reused
    properties: Long  # the fingerprint of all but its pose
    vertex: int  # see `vertex_of`
    world: int

    @property
    def slot(self) -> int:
        return slot_of(self.vertex)


class CollisionWorld(Record):
    """The colliders of all worlds, and the trees over them."""

    colliders: Array[Collider]  # by row
    identities: Array[Identity]  # by row
    traits: Array[Byte]  # by row
    trees: Annotated[Array[BodyTree], NO_TREE]  # STATIC_TREE, DYNAMIC_TREE, SLEEPING_TREE
    no_placement: Placement  # stands in for the placement of a shape that is no part
    has_pieces: bool  # some collider has been a mesh or a compound
    has_one_way: bool  # some collider has been one-way
    has_old_sweeps: bool  # since the last build, a dynamic body's box was placed without its new velocity
    sleepers_changed: bool  # Since the last step one was edited, woke or fell asleep, or a restore came.
    is_changed: Array[bool]  # by row: whether this body has changed since the touches were last sorted
    may_sense: bool  # some collider has been a trigger, or has had a part that is one
