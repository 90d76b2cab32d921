"""The collision world: every collider, in trees of bounding boxes."""

from typing import Annotated

from jostle.collision.collider import NO_TREE, Collider
from jostle.geometry.tree import Tree
from jostle.native import Array, Record

KEPT, UPDATED, REBUILT = range(3)


class BodyTree(Record):
    """A tree whose items are rows of the body table, with a root for each world."""

    tree: Tree
    size: int  # how many bodies it holds
    wear: float  # how much updates have disturbed it since it was built
    stale: bool  # it must be rebuilt
    news: int  # KEPT, UPDATED or REBUILT, since the last step


class CollisionWorld(Record):
    colliders: Array[Collider]  # by row
    trees: Annotated[Array[BodyTree], NO_TREE]  # STATIC_TREE, DYNAMIC_TREE, SLEEPING_TREE
