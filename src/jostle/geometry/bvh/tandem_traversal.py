"""Finds all the overlapping leaves of two trees, or of one tree with itself, by descending both in tandem.

Pairs of overlapping children wait in stacks, one for each combination of node and leaf. The 8 × 8 children of
two nodes are tested in lanes, and their hits are pushed at once. So hardly any branch depends on a test.
"""

import functools
from collections.abc import Callable
from typing import Annotated

from jostle.constants import MAX_TREE_DEPTH, TRAVERSAL_BATCH
from jostle.geometry.bvh.tree import ARITY, Node, Tree, child_place
from jostle.native import (
    LANES,
    Array,
    Record,
    Ref,
    any_lane,
    clamp,
    if_any,
    kernel,
    lane_numbers,
    load_lanes,
    local_array,
    negate,
    permute,
    splat,
    store_compressed,
    store_lanes,
)

NODES, LEAF_AND_NODE, NODE_AND_LEAF, LEAVES = range(4)  # the kinds of pair
FAN_OUT = ARITY * ARITY  # the most pairs that the test of one can give
RESERVE = FAN_OUT * MAX_TREE_DEPTH  # A search that takes one pair at a time never needs more room.
STACK_SIZE = RESERVE + FAN_OUT * TRAVERSAL_BATCH


class PairStack(Record, padding=64):
    """Pairs of children, one of each tree.

    A node is named by its index. A leaf is named by its place while it is paired with a node, and by its link
    once it is paired with a leaf.
    """

    firsts: Annotated[Array[int], STACK_SIZE + LANES]
    seconds: Annotated[Array[int], STACK_SIZE + LANES]
    size: int

    def push(self, first: int, second: int) -> None:
        self.firsts[self.size], self.seconds[self.size] = first, second
        self.size += 1

    def push_lanes(self, hits: bool, first: int, second: int) -> None:
        """Push the pair of each lane that has a hit."""
        size = self.size
        store_compressed(self.firsts, size, hits, first)
        self.size = store_compressed(self.seconds, size, hits, second)


class TandemTraversal(Record):
    """Call `begin`, push two roots on the stack of `NODES`, and then call `advance` until it gives False.

    Empty the stack of `LEAVES` before it has grown to `RESERVE`. In one tree, each leaf also meets itself.
    """

    stacks: Annotated[Array[PairStack], LEAVES + 1]
    first: Ref[Tree]
    second: Ref[Tree]
    is_one_tree: bool

    def begin(self, first: Tree, second: Tree, is_one_tree: bool) -> None:
        self.first, self.second, self.is_one_tree = first, second, is_one_tree
        for stack in self.stacks:  # type: ignore[attr-defined]
            stack.size = 0

    @kernel
    def advance(self) -> bool:
        """Test a batch of pairs, unless there are none. Leaves go first, which keeps their stacks short."""
        enough = TRAVERSAL_BATCH if self.stacks[NODES].size else 1
        if self.stacks[LEAF_AND_NODE].size >= enough:
            _test_batch(self, self.stacks[LEAF_AND_NODE], _test_leaf_and_node)
        elif self.stacks[NODE_AND_LEAF].size >= enough:
            _test_batch(self, self.stacks[NODE_AND_LEAF], _test_node_and_leaf)
        elif self.stacks[NODES].size:
            _test_batch(self, self.stacks[NODES], _test_nodes)
        else:
            return False
        return True


@kernel
def _test_batch(
    search: TandemTraversal, stack: PairStack, test: Callable[[TandemTraversal, int, int], None]
) -> None:
    """Take pairs off a stack and test them, as many as there is room for the hits of.

    No test waits for another, so the nodes of several are on their way from memory together.
    """
    count = min(clamp((STACK_SIZE - RESERVE - stack.size) // FAN_OUT, 1, TRAVERSAL_BATCH), stack.size)
    stack.size -= count
    firsts, seconds = local_array(int, TRAVERSAL_BATCH), local_array(int, TRAVERSAL_BATCH)
    for i in range(0, count, LANES):
        store_lanes(firsts, i, load_lanes(stack.firsts, stack.size + i))
        store_lanes(seconds, i, load_lanes(stack.seconds, stack.size + i))
    for i in range(count):
        test(search, firsts[i], seconds[i])


def _test_nodes(search: TandemTraversal, first: int, second: int) -> None:
    """Test each child of one node against each of another. A node with itself needs only half of that."""
    one, other = search.first.nodes[first].children, search.second.nodes[second].children
    is_same = search.is_one_tree & (first == second)
    columns = [i % ARITY for i in range(LANES)]
    bounds, link_b = permute((other.bounds, other.link), columns)
    blocks = []
    for start in range(0, FAN_OUT, LANES):
        rows = [i // ARITY for i in range(start, start + LANES)]
        row, column = permute(lane_numbers(ARITY), rows), permute(lane_numbers(ARITY), columns)
        hits = permute(one.bounds, rows).overlaps(bounds) & (negate(is_same) | (row <= column))
        blocks.append((hits, permute(one.link, rows), child_place(first, row), child_place(second, column)))

    def push(kind: int) -> None:
        for hits, link_a, place_a, place_b in blocks:
            is_kind = ((link_a < 0) == bool(kind & LEAF_AND_NODE)) & (
                (link_b < 0) == bool(kind & NODE_AND_LEAF)
            )
            names = place_a if kind == LEAF_AND_NODE else link_a, place_b if kind == NODE_AND_LEAF else link_b
            search.stacks[kind].push_lanes(hits & is_kind, *names)

    for kind in range(LEAVES + 1):
        has_a = any_lane(one.link < 0 if kind & LEAF_AND_NODE else one.link > 0)
        has_b = any_lane(other.link < 0 if kind & NODE_AND_LEAF else other.link > 0)
        if_any(has_a & has_b, functools.partial(push, kind))


def _test_leaf(tree: Tree, place: int, node: Node) -> tuple[bool, bool, int]:
    """Which nodes and which leaves among a node's children a leaf overlaps; and the link of that leaf."""
    leaf = tree.child_at(place)
    hits, links = node.children.bounds.overlaps(leaf.bounds), node.children.link
    return hits & (links > 0), hits & (links < 0), splat(leaf.link, ARITY)


def _test_leaf_and_node(search: TandemTraversal, place: int, index: int) -> None:
    links = search.second.nodes[index].children.link
    nodes, leaves, own = _test_leaf(search.first, place, search.second.nodes[index])
    search.stacks[LEAF_AND_NODE].push_lanes(nodes, splat(place, ARITY), links)
    search.stacks[LEAVES].push_lanes(leaves, own, links)


def _test_node_and_leaf(search: TandemTraversal, index: int, place: int) -> None:
    links = search.first.nodes[index].children.link
    nodes, leaves, own = _test_leaf(search.second, place, search.first.nodes[index])
    search.stacks[NODE_AND_LEAF].push_lanes(nodes, links, splat(place, ARITY))
    search.stacks[LEAVES].push_lanes(leaves, links, own)
