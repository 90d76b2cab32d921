"""A search of a tree that takes the nearest box first, and skips whatever lies past the best find so far."""

from dataclasses import dataclass
from typing import Annotated

from jostle.constants import FAR
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import TRAVERSAL_DEPTH, Tree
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

# Boxes are tested in float32, and always in favor of a visit: a later test in float64 decides.
SLACK = 2.0**-20  # relative
LEAST_SLACK = 1e-9
LEAST_SLOPE = 1e-18  # stands in for a direction's 0, so that no product overflows


def reach_of(limit: float) -> float:
    """The farthest box that may hold something within a limit."""
    return clamp(single(limit) * (1 + SLACK), 0.0, FAR / 2)


def _grown(center: Vec3, half: Vec3) -> Bounds:
    return single(Bounds.around(center, half.padded((abs(center) + half).largest() * SLACK + LEAST_SLACK)))


@dataclass(frozen=True)
class SweptBox:
    """A box, or a point, that travels along a line. It is at a plane x after (x − start) / direction."""

    pace: Vec3  # 1 / direction
    to_low: Vec3  # −start / direction, for the corner that meets a box's low planes
    to_high: Vec3

    @staticmethod
    def of(center: Vec3, half: Vec3, direction: Vec3) -> "SweptBox":
        pace = Vec3(*(sign(slope) / maximum(abs(slope), LEAST_SLOPE) for slope in single(direction)))
        start = _grown(center, half)
        return SweptBox(pace, -(start.high * pace), -(start.low * pace))

    def distances(self, boxes: Bounds) -> float:
        """How far it goes until it is within all three slabs of each box; FAR if it never is."""
        low, high = self.to_low.plus(boxes.low, self.pace), self.to_high.plus(boxes.high, self.pace)
        enter, leave = maximum(minimum(low, high).largest(), 0.0), maximum(low, high).smallest()
        return select(enter <= leave * (1 + SLACK), enter, FAR)


@dataclass(frozen=True)
class DistanceQuery:
    """A box, or a point, that stands still."""

    box: Bounds

    @staticmethod
    def of(center: Vec3, half: Vec3) -> "DistanceQuery":
        return DistanceQuery(_grown(center, half))

    def distances(self, boxes: Bounds) -> float:
        return maximum(maximum(boxes.low - self.box.high, self.box.low - boxes.high), ZERO).length()


class Branch(Record, padding=8):
    link: int
    distance: float


class OrderedTraversal(Record):
    """`begin`, then read `item` after each true `next`. The limit may shrink from one call to the next."""

    stack: Annotated[Array[Branch], TRAVERSAL_DEPTH]  # each node's children lie with the nearest on top
    size: int
    item: int

    def begin(self, root: int) -> None:
        self.stack[0].link, self.stack[0].distance, self.size = root, 0.0, 1

    @kernel
    def next(self, tree: Tree, probe: SweptBox | DistanceQuery, limit: float) -> bool:
        stack, size, nodes = self.stack, self.size, tree.nodes
        reach = reach_of(limit)
        while size:
            size -= 1
            link = stack[size].link
            if stack[size].distance > reach:
                continue
            while link >= 0:
                node = nodes[link]
                distances = probe.distances(node.children.bounds)
                hits = lane_bits((distances <= reach) & (node.children.link != 0))
                if not hits:
                    break
                first, bottom = trailing_zeros(hits), size
                link, nearest = node.child(first).link, lane_value(distances, first)
                hits &= hits - 1
                while hits:
                    index, slot = trailing_zeros(hits), size
                    other, distance = node.child(index).link, lane_value(distances, index)
                    link, other = select(distance < nearest, (other, link), (link, other))
                    nearest, distance = min(distance, nearest), max(distance, nearest)
                    while slot > bottom and stack[slot - 1].distance < distance:
                        stack[slot].link, stack[slot].distance = (
                            stack[slot - 1].link,
                            stack[slot - 1].distance,
                        )
                        slot -= 1
                    stack[slot].link, stack[slot].distance = other, distance
                    size, hits = size + 1, hits & hits - 1
            if link < 0:
                self.size, self.item = size, ~link
                return True
        self.size = 0
        return False
