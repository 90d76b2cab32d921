"""Searches a BVH front to back: the nearest box comes first, and boxes beyond the best hit are skipped.

Casts use the slab test (Kay and Kajiya 1986), and distance queries use the distance between two boxes.
"""

from dataclasses import dataclass
from typing import Annotated

from jostle.constants import FAR, MIN_RAY_SLOPE, MIN_TRAVERSAL_SLACK, TRAVERSAL_SLACK
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import TRAVERSAL_DEPTH, Tree, leaf_item
from jostle.math import ZERO, Vec3
from jostle.native import (
    Array,
    Record,
    clamp,
    kernel,
    lane_bits,
    lane_value,
    maximum,
    minimum,
    select,
    sign,
    single,
    trailing_zeros,
)


def padded_limit(limit: float) -> float:
    """Returns the distance of the farthest box that may hold something within a limit."""
    return clamp(single(limit) * (1 + TRAVERSAL_SLACK), 0.0, FAR / 2)


def _padded_box(center: Vec3, half: Vec3) -> Bounds:
    """Returns a box in float32 that is sure to hold the given one."""
    return single(
        Bounds.around(
            center, half.padded((abs(center) + half).largest() * TRAVERSAL_SLACK + MIN_TRAVERSAL_SLACK)
        )
    )


@dataclass(frozen=True)
class SweptBox:
    """A box, or a point, that moves along a line. It reaches a plane x after (x − start) / direction."""

    inverse_direction: Vec3
    to_low: Vec3  # −start / direction, for the corner that meets a box's low planes
    to_high: Vec3  # the same, for the corner that meets a box's high planes

    @staticmethod
    def of(center: Vec3, half: Vec3, direction: Vec3) -> "SweptBox":
        inverse_direction = Vec3(
            *(sign(slope) / maximum(abs(slope), MIN_RAY_SLOPE) for slope in single(direction))
        )
        start = _padded_box(center, half)
        return SweptBox(
            inverse_direction, -(start.high * inverse_direction), -(start.low * inverse_direction)
        )

    def distances(self, boxes: Bounds) -> float:
        """Returns how far it moves until it is within all three slabs of each box, or FAR for a miss."""
        low = self.to_low.plus(boxes.low, self.inverse_direction)
        high = self.to_high.plus(boxes.high, self.inverse_direction)
        enter, leave = maximum(minimum(low, high).largest(), 0.0), maximum(low, high).smallest()
        return select(enter <= leave * (1 + TRAVERSAL_SLACK), enter, FAR)


@dataclass(frozen=True)
class DistanceQuery:
    """A box, or a point, that stands still and measures its distance to the tree's boxes."""

    box: Bounds

    @staticmethod
    def of(center: Vec3, half: Vec3) -> "DistanceQuery":
        return DistanceQuery(_padded_box(center, half))

    def distances(self, boxes: Bounds) -> float:
        return maximum(maximum(boxes.low - self.box.high, self.box.low - boxes.high), ZERO).length()


class StackEntry(Record, padding=8):
    """A child that is still to be visited, with the distance to its box."""

    link: int
    distance: float


class OrderedTraversal(Record):
    """The state of one search. The limit may shrink from one call of `next` to the next.

    Call `begin`, and then read `item` each time that `next` returns True.
    """

    stack: Annotated[Array[StackEntry], TRAVERSAL_DEPTH]  # each node's children lie with the nearest on top
    size: int
    item: int

    def begin(self, root: int) -> None:
        self.stack[0].link, self.stack[0].distance, self.size = root, 0.0, 1

    @kernel
    def next(self, tree: Tree, query: SweptBox | DistanceQuery, limit: float) -> bool:
        """Moves on to the next leaf within the limit, and says whether there is one."""
        stack, size, nodes = self.stack, self.size, tree.nodes
        max_distance = padded_limit(limit)
        while size:
            size -= 1
            link = stack[size].link
            if stack[size].distance > max_distance:
                continue
            while link >= 0:
                node = nodes[link]
                distances = query.distances(node.children.bounds)
                hits = lane_bits((distances <= max_distance) & (node.children.link != 0))
                if not hits:
                    break
                # Descend into the nearest child, and insert the others into the stack by distance.
                first, bottom = trailing_zeros(hits), size
                link, nearest = node.child(first).link, lane_value(distances, first)
                hits = without_lowest_bit(hits)
                while hits:
                    index, slot = trailing_zeros(hits), size
                    other, distance = node.child(index).link, lane_value(distances, index)
                    link, other = select(distance < nearest, (other, link), (link, other))
                    nearest, distance = min(distance, nearest), max(distance, nearest)
                    while slot > bottom and stack[slot - 1].distance < distance:
                        stack[slot].link = stack[slot - 1].link
                        stack[slot].distance = stack[slot - 1].distance
                        slot -= 1
                    stack[slot].link, stack[slot].distance = other, distance
                    size, hits = size + 1, without_lowest_bit(hits)
            if link < 0:
                self.size, self.item = size, leaf_item(link)
                return True
        self.size = 0
        return False
