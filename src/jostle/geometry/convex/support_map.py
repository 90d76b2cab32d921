"""Finds a hull's farthest vertex along a direction, in a time that does not grow with the hull.

Directions are binned into the cells of a cube map. Each cell lists the few vertices that can be the farthest
for a direction in it. Hill climbing would visit as few, but one after another, which does not suit lanes.

The list of a cell is a *run* of *blocks*, and a block holds as many candidates as are scored at once.
"""

from collections.abc import Callable, Sequence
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
    Sixteen,
    any_lane,
    clamp,
    integer,
    into_lanes,
    kernel,
    lane,
    lane_bits,
    largest_lane,
    maximum,
    memory_barrier,
    minimum,
    reciprocal,
    select,
    splat,
    trailing_zeros,
    transpose,
)

FACE_BITS = 16  # An edge's item packs the indices of its two faces, with so many bits for each.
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


Blocks = Sequence[Candidate]  # one for each lane
BestCandidate = tuple[Vec3, int]  # the vector and the item of a `Candidate`


def cells_of(hull: Geometry) -> Runs:
    return hull.cell_runs, hull.cell_vertices


def edges_of(hull: Geometry) -> Runs:
    return hull.vertex_runs, hull.vertex_edges


@kernel
def farthest_vertex(hull: Geometry, direction: Vec3) -> int:
    """Returns the index of one hull's farthest vertex along a direction."""
    cell, best, vertex = cell_of(direction, hull.resolution), -FAR, 0
    for index in range(hull.cell_runs[cell], hull.cell_runs[cell + 1]):
        block = hull.cell_vertices[index]
        scores = dot(block.vector, direction)
        top = largest_lane(scores)
        found = lane(block, trailing_zeros(lane_bits(scores == top)) % CELL_BLOCK)
        best, vertex = maximum(top, best), select(top > best, found.item, vertex)
    return vertex


def _first_largest(rows: Sequence[float]) -> tuple[float, int]:
    """Returns the largest of the rows in each lane, and the first index that has it. They number 2ⁿ."""
    if len(rows) == 1:
        return rows[0], 0
    half = len(rows) // 2
    (one, i), (two, j) = _first_largest(rows[:half]), _first_largest(rows[half:])
    return maximum(two, one), select(two > one, j | half, i)


class HullLanes(Record):
    """The support maps of one hull in each lane."""

    each: Annotated[Array[Ref[Geometry]], LANES]
    resolution: Lanes[int]
    query: Lanes[Candidate]  # a direction and an index, kept in memory so that each hull can load its own
    cells: Lanes[int]  # the cells of the last query, or −1
    cell_blocks: Annotated[Array[Ref[Sixteen[Candidate]]], LANES]  # the first block of each of those cells
    has_long_cell: bool  # Some of those cells have further blocks.

    def store_indices(self, indices: int) -> list[Candidate]:
        """Stores an index for each lane, and returns the query of each lane as a record of its own."""
        self.query.item = indices
        memory_barrier()
        return [lane(self.query, k) for k in range(LANES)]

    def blocks_at(self, runs_of: Callable[[Geometry], Runs], runs: int, place: int) -> tuple[Blocks, bool]:
        """Returns the block at a place in each lane's run, or its last block, and whether any run goes on."""
        blocks, rest = [], 0
        for k, query in enumerate(self.store_indices(runs)):
            starts, all_blocks = runs_of(self.each[k])
            last = starts[query.item + 1] - 1
            block = minimum(starts[query.item] + place, last)
            blocks.append(all_blocks[block])
            rest |= last - block
        return tuple(blocks), rest != 0

    def farthest_in(self, blocks: Blocks | Array[Candidate]) -> BestCandidate:
        """Returns the best candidate of each lane's block.

        Each hull scores its own block. The scores are then transposed, so that the lanes compare them.
        """
        scores = [dot(blocks[k].vector, lane(self.query, k).vector) for k in range(LANES)]
        places = self.store_indices(_first_largest(transpose(scores))[1])
        best = [lane(blocks[k], places[k].item) for k in range(LANES)]
        x, y, z, item = map(into_lanes, zip(*((*each.vector, each.item) for each in best), strict=True))
        return Vec3(x, y, z), item

    @kernel
    def farthest_from(
        self, runs_of: Callable[[Geometry], Runs], runs: int, place: int, best: BestCandidate
    ) -> BestCandidate:
        """Returns the best candidate from a place in the runs on, or `best` if none is farther."""
        goes_on, direction = True, self.query.vector
        while goes_on:
            blocks, goes_on = self.blocks_at(runs_of, runs, place)
            other = self.farthest_in(blocks)
            is_farther = (dot(other[0], direction) > dot(best[0], direction)) | (place == 0)
            best, place = select(is_farther, other, best), place + 1
        return best

    def _select_cells(self, cells: int) -> None:
        """Looks up the first block of each cell. GJK's next direction often falls into the same cell."""
        blocks, self.has_long_cell = self.blocks_at(cells_of, cells, 0)
        self.cells = cells
        for k, block in enumerate(blocks):
            self.cell_blocks[k] = block

    @kernel
    def farthest_vertices(self, direction: Vec3) -> BestCandidate:
        """Returns each hull's support point, unscaled and from the hull's middle, and its index."""
        self.query.vector, cells = direction, splat(0)
        if any_lane(self.resolution > 0):
            cells = cell_of(direction, self.resolution)
        if any_lane(cells != self.cells):
            self._select_cells(cells)
        memory_barrier()
        best = self.farthest_in(self.cell_blocks)
        return self.farthest_from(cells_of, cells, 1, best) if self.has_long_cell else best

    def most_level_edges(self, direction: Vec3) -> int:
        """Returns the packed faces of the edge that falls off least from each hull's farthest vertex."""
        vertex = self.farthest_vertices(direction)
        return self.farthest_from(edges_of, vertex[1], 0, vertex)[1]
