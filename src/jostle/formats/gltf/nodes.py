"""Walks the hierarchy of nodes, to find where each one stands and which body carries it."""

from collections.abc import Iterator
from typing import NamedTuple

from jostle.constants import MAX_FILE_NODES
from jostle.formats.gltf.document import PHYSICS
from jostle.formats.gltf.frames import IDENTITY_NODE_FRAME, NodeFrame, child_frame
from jostle.formats.gltf.items import Item


class SceneNode(NamedTuple):
    """A node with its world transform, and the ancestors that it belongs to."""

    item: Item
    frame: NodeFrame
    carrier: int | None  # the nearest node with a motion, itself included
    solid: int | None = None  # the nearest with a collider

    @property
    def physics(self) -> Item:
        """Its motion, collider, trigger and joint."""
        return self.item["extensions"][PHYSICS]


class Hierarchy:
    """All nodes of a file, checked to form trees."""

    def __init__(self, root: Item) -> None:
        self._root = root
        table = root["nodes"]
        if len(table) > MAX_FILE_NODES:
            table.fail(f"has {len(table)} entries; the limit is {MAX_FILE_NODES}")
        self.items = list(table)
        self._children = [[child.index_in(table) for child in node["children"]] for node in self.items]
        self._parents: dict[int, int] = {}
        for parent, children in enumerate(self._children):
            for child in children:
                if child in self._parents:
                    self.items[child].fail(
                        f"is a child of nodes[{self._parents[child]}] and of nodes[{parent}]"
                    )
                self._parents[child] = parent
        self._tops = [index for index in range(len(table)) if index not in self._parents]
        reached = list(self._tops)
        for index in reached:
            reached += self._children[index]
        if len(reached) < len(table):
            self.items[min(set(range(len(table))) - set(reached))].fail(
                "is in, or below, a cycle of children"
            )

    def scene(self) -> dict[int, SceneNode]:
        """Return the nodes of the default scene in world space, by index and in that order."""
        root, tops = self._root, self._tops
        if root["scene"] or len(root["scenes"]):
            scene = root["scene"].entry_in(root["scenes"]) if root["scene"] else next(iter(root["scenes"]))
            listed = {entry.index_in(root["nodes"]) for entry in scene["nodes"]}
            tops = sorted(listed - self._parents.keys())
        else:
            listed = set()
        nodes = dict(
            pair
            for top in tops
            for pair in self.below(top, child_frame(IDENTITY_NODE_FRAME, self.items[top]))
        )
        if strays := listed - nodes.keys():
            self.items[min(strays)].fail("is listed as a root of the scene, but has a parent outside it")
        return dict(sorted(nodes.items()))

    def below(self, top: int, frame: NodeFrame) -> Iterator[tuple[int, SceneNode]]:
        """Yield the node `top`, standing at `frame`, and its descendants."""
        pending: list[tuple[int, NodeFrame, int | None, int | None]] = [(top, frame, None, None)]
        while pending:
            index, frame, carrier, solid = pending.pop()
            item = self.items[index]
            if item["extensions"][PHYSICS]["motion"]:
                carrier = index
            if item["extensions"][PHYSICS]["collider"]:
                solid = index
            yield index, SceneNode(item, frame, carrier, solid)
            pending += [
                (child, child_frame(frame, self.items[child]), carrier, solid)
                for child in self._children[index]
            ]
