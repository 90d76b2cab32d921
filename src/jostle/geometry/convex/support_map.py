"""Finds a hull's farthest vertex along a direction, in a time that does not grow with the hull.

Directions are binned into the cells of a cube map. Each cell lists the few vertices that can be the farthest
for a direction in it. Hill climbing would visit as few, but one after another, which does not suit lanes.

A list is kept in *blocks* of candidates. Nearly every cell needs only one, which is found by the cell's
number. The further blocks of a *long* cell are a *run*, and so are those of the edges at a vertex.
"""

from collections.abc import Callable
from typing import Annotated

from jostle.constants import FAR
from jostle.geometry.bit_masks import low_bits
from jostle.geometry.cooking.records import CELL_BLOCK, Candidate, Geometry
from jostle.math import Vec3, dot
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Record,
    Ref,
    any_lane,
    clamp,
    each_number,
    integer,
    kernel,
    lane,
    lane_bits,
    largest_lane,
    local_array,
    maximum,
    memory_barrier,
    minimum,
    reciprocal,
    select,
    splat,
    trailing_zeros,
    transpose_blocks,
)

FACE_BITS = 16  # An edge's item packs the indices of its two faces, with so many bits for each.
IS_LONG = 1 << 30  # This bit is set in the items of a long cell's first block.
Runs = tuple[Array[int], Array[Candidate]]  # where each starts, and the blocks


def pack_faces(left: int, right: int) -> int:
    return left | right << FACE_BITS


def unpack_faces(item: int) -> tuple[int, int]:
    return item & low_bits(FACE_BITS), item >> FACE_BITS & low_bits(FACE_BITS)


def cell_count(resolution: int) -> int:
    """Returns how many cells a cube map has. At a resolution of 0, all directions share one."""
    return maximum(6 * resolution * resolution, 1)


def cell_of(direction: Vec3, resolution: int) -> int:
    """Returns a direction's cell. Its largest component picks the cube's side, and the others the place."""
    (x, y, z), size = direction, abs(direction)
    is_x, is_y = size.x >= size.largest(), size.y >= size.largest()
    axis, (w, u, v) = select(is_x, (0, (x, y, z)), select(is_y, (1, (y, z, x)), (2, (z, x, y))))
    scale = 0.5 * resolution * reciprocal(size.largest())
    column, row = (integer(clamp(t * scale + 0.5 * resolution, 0.0, resolution - 0.5)) for t in (u, v))
    return ((2 * axis + integer(w < 0)) * resolution + row) * resolution + column


def cell_direction(cell: int, resolution: int, u: float, v: float) -> Vec3:
    """The inverse of `cell_of`. The coordinates u and v run from 0 to 1 across the cell."""
    side = cell // (resolution * resolution)
    row = cell // resolution % resolution
    column = cell % resolution
    axis, is_negative = side >> 1, side & 1
    w = 1.0 - 2 * is_negative
    u = 2 * (column + u) / resolution - 1
    v = 2 * (row + v) / resolution - 1
    return Vec3(Vec3(w, v, u)[axis], Vec3(u, w, v)[axis], Vec3(v, u, w)[axis])


BestCandidate = tuple[Vec3, int]  # the vector and the item of a `Candidate`


def cells_of(hull: Geometry) -> Runs:
    return hull.cell_runs, hull.cell_vertices


def edges_of(hull: Geometry) -> Runs:
    return hull.vertex_runs, hull.vertex_edges


@kernel
def farthest_vertex(hull: Geometry, direction: Vec3) -> int:
    """Returns the index of one hull's farthest vertex along a direction."""
    cell, best, vertex = cell_of(direction, hull.resolution), -FAR, 0
    for index in range(hull.cell_runs[cell] - 1, hull.cell_runs[cell + 1]):
        block = hull.cell_vertices[cell if index < hull.cell_runs[cell] else index]
        scores = dot(block.vector, direction)
        top = largest_lane(scores)
        found = lane(block, trailing_zeros(lane_bits(scores == top)) % CELL_BLOCK)
        best, vertex = maximum(top, best), select(top > best, found.item, vertex)
    return vertex & ~IS_LONG


def _farthest(
    candidates: Array[Candidate], count: int, direction: Vec3, first: int = 0
) -> tuple[float, BestCandidate]:
    """Returns the best score in each lane among 2ⁿ candidates, and the first of them that has it."""
    if count == 1:
        vector = candidates[first].vector
        return dot(vector, direction), (vector, candidates[first].item)
    one, other = (
        _farthest(candidates, count // 2, direction, start) for start in (first, first + count // 2)
    )
    return select(other[0] > one[0], other, one)


class HullLanes(Record):
    """The support maps of one hull in each lane."""

    cell_block: Annotated[Array[Lanes[Candidate]], CELL_BLOCK]  # the first block of each lane's last cell
    cells: Lanes[int]  # those cells, or −1
    resolution: Lanes[int]
    each: Annotated[Array[Ref[Geometry]], LANES]

    def blocks_at(
        self, runs_of: Callable[[Geometry], Runs], runs: int, place: int
    ) -> tuple[list[Candidate], bool]:
        """Returns the block at a place in each lane's run, or its last block, and whether any run goes on."""
        blocks, rest = [], 0
        for k, run in enumerate(each_number(runs)):
            starts, all_blocks = runs_of(self.each[k])
            last = starts[run + 1] - 1
            block = minimum(starts[run] + place, last)
            blocks.append(all_blocks[block])
            rest |= last - block
        return blocks, rest != 0

    @kernel
    def farthest_in_runs(
        self, runs_of: Callable[[Geometry], Runs], runs: int, direction: Vec3
    ) -> tuple[float, BestCandidate]:
        """Returns the best score in each lane's run, and the candidate that has it."""
        best, goes_on, place = (splat(-FAR), (direction, runs)), True, 0
        while goes_on:
            other, goes_on = _farthest_at(self, runs_of, runs, place, direction)
            best, place = select((other[0] > best[0]) | (place == 0), other, best), place + 1
        return best

    def _load_cells(self, cells: int) -> None:
        self.cells = cells
        blocks = [self.each[k].cell_vertices[cell] for k, cell in enumerate(each_number(cells))]
        transpose_blocks(blocks, self.cell_block)

    @kernel
    def farthest_vertices(self, direction: Vec3) -> BestCandidate:
        """Returns each hull's support point, unscaled and from the hull's middle, and its index."""
        cells = splat(0)
        if any_lane(self.resolution > 0):
            cells = cell_of(direction, self.resolution)
        if any_lane(cells != self.cells):  # GJK's next direction often falls into the same cell.
            self._load_cells(cells)
        memory_barrier()
        score, best = _farthest(self.cell_block, CELL_BLOCK, direction)
        is_long = best[1] & IS_LONG != 0
        if any_lane(is_long):
            further, other = self.farthest_in_runs(cells_of, cells, direction)
            best = select(is_long & (further > score), other, best)
        return best[0], best[1] & ~IS_LONG

    def most_level_edges(self, direction: Vec3) -> int:
        """Returns the packed faces of the edge that falls off least from each hull's farthest vertex."""
        return self.farthest_in_runs(edges_of, self.farthest_vertices(direction)[1], direction)[1][1]


def _farthest_at(
    hulls: HullLanes, runs_of: Callable[[Geometry], Runs], runs: int, place: int, direction: Vec3
) -> tuple[tuple[float, BestCandidate], bool]:
    """Scores the block at a place in each lane's run. Also returns whether any run goes on."""
    blocks, goes_on = hulls.blocks_at(runs_of, runs, place)
    candidates = local_array(Lanes[Candidate], CELL_BLOCK)
    return _farthest(candidates, transpose_blocks(blocks, candidates), direction), goes_on
