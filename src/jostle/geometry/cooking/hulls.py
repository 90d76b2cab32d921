"""Cooks a convex hull: lays out its faces, edges and support map in one block of memory.

The support map starts as one cell that lists every vertex, and is subdivided until nearly every cell fits one
block. `plan_hull` does that and says how much memory is needed, and `write_hull` then fills it.
"""

from jostle.constants import CELL_OVERLAP, FAR, LONG_CELL_SHARE, MAX_FACE_CORNERS, MAX_MAP_RESOLUTION
from jostle.geometry.bit_masks import bit_at
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.convex.support_map import (
    IS_LONG,
    Runs,
    cell_count,
    cell_direction,
    cells_of,
    edges_of,
    pack_faces,
)
from jostle.geometry.cooking.records import CELL_BLOCK, HULL, HULL_BLOCK, Candidate, Geometry
from jostle.math import Point, Vec3, dot
from jostle.native import (
    RETRY,
    Array,
    Double,
    Long,
    Record,
    address_of,
    double,
    kernel,
    lane,
    lane_numbers,
    local,
    local_array,
    maximum,
    minimum,
    select,
    single,
    zero_record,
)
from jostle.native.runtime.records import CACHE_LINE

CELL_SAMPLES = 5  # directions at which a cell is sampled: its four corners and its center


class HullSource(Record):
    """A copy of the arrays of the polytope that is being cooked."""

    vertices: Array[Point]
    normals: Array[Point]
    offsets: Array[Double]
    face_starts: Array[Long]
    face_vertices: Array[Long]


class Incidence(Record):
    """A face at a vertex, with the vertices before and after it in that face."""

    face: int
    before: int
    after: int


class HullCooker(Record):
    """The scratch memory for cooking, which serves one hull after another."""

    source: HullSource
    middle: Point
    points: Array[Vec3]  # from the middle
    resolution: int
    cell_starts: Array[int]
    cell_vertices: Array[int]
    finer_starts: Array[int]
    finer_vertices: Array[int]
    incidence_starts: Array[int]  # by vertex
    incidences: Array[Incidence]
    face_before: Array[int]  # by vertex: the face in which it comes before the vertex at hand


@kernel
def _farthest(cooker: HullCooker, parent: int, direction: Vec3) -> Vec3:
    """Returns the farthest of a parent cell's vertices along a direction."""
    best = cooker.points[cooker.cell_vertices[cooker.cell_starts[parent]]]
    for i in range(cooker.cell_starts[parent] + 1, cooker.cell_starts[parent + 1]):
        if dot(cooker.points[cooker.cell_vertices[i]] - best, direction) > 0:
            best = cooker.points[cooker.cell_vertices[i]]
    return best


def _corner_direction(cell: int, resolution: int, corner: int) -> Vec3:
    """Returns the direction of corner 0 to 3 of a slightly widened cell, or for 4 that of its center."""
    is_center = bit_at(corner, 2)
    u, v = (bit_at(corner, i) * (1 + 2 * CELL_OVERLAP) - CELL_OVERLAP + 0.5 * is_center for i in (0, 1))
    return cell_direction(cell, resolution, u, v)


def _is_dominated(point: Vec3, supports: Array[Vec3], directions: Array[Vec3]) -> bool:
    """Says whether one support point is farther along all four corners of a cell, and so along all of it."""
    is_dominated = False
    for sample in range(CELL_SAMPLES):
        leads = [dot(supports[sample] - point, directions[corner]) for corner in range(4)]
        is_dominated |= minimum(minimum(leads[0], leads[1]), minimum(leads[2], leads[3])) > 0
    return is_dominated


@kernel
def _list_cell(cooker: HullCooker, cell: int, resolution: int, parent: int) -> None:
    """Keeps those of the parent cell's vertices that may be the farthest somewhere in this cell."""
    directions, supports = local_array(Vec3, CELL_SAMPLES), local_array(Vec3, CELL_SAMPLES)
    for corner in range(CELL_SAMPLES):
        directions[corner] = _corner_direction(cell, resolution, corner)
        supports[corner] = _farthest(cooker, parent, directions[corner])
    first = len(cooker.finer_vertices)
    for i in range(cooker.cell_starts[parent], cooker.cell_starts[parent + 1]):
        if not _is_dominated(cooker.points[cooker.cell_vertices[i]], supports, directions):
            cooker.finer_vertices.append(cooker.cell_vertices[i])
    if len(cooker.finer_vertices) == first:  # Only rounding could do that.
        cooker.finer_vertices.append(cooker.cell_vertices[cooker.cell_starts[parent]])


@kernel
def _refine(cooker: HullCooker) -> bool:
    """Divides each cell in four, or the first one in six. Returns False if an array must grow."""
    coarse, fine = cooker.resolution, max(2 * cooker.resolution, 1)
    if not cooker.finer_starts.resize(cell_count(fine) + 1):
        return False
    cooker.finer_vertices.resize(0)
    cooker.finer_starts[0] = 0
    for cell in range(cell_count(fine)):
        row, column = cell // fine, cell % fine
        parent = row // 2 * coarse + column // 2 if coarse else 0
        _list_cell(cooker, cell, fine, parent)
        cooker.finer_starts[cell + 1] = len(cooker.finer_vertices)
    fits = cooker.cell_starts.resize(len(cooker.finer_starts)) & cooker.finer_vertices.fits
    if not fits & cooker.cell_vertices.resize(len(cooker.finer_vertices)):
        return False
    for i in range(len(cooker.cell_starts)):
        cooker.cell_starts[i] = cooker.finer_starts[i]
    for i in range(len(cooker.cell_vertices)):
        cooker.cell_vertices[i] = cooker.finer_vertices[i]
    cooker.resolution = fine
    return True


@kernel
def _is_too_coarse(cooker: HullCooker) -> bool:
    """Says whether too many cells overflow a block. The cells stay fewer than twice the vertices."""
    cells = cell_count(cooker.resolution)
    is_crowded = _blocks_of_runs(cooker.cell_starts, CELL_BLOCK) > cells * (1 + LONG_CELL_SHARE)
    return is_crowded & (2 * cells < len(cooker.points)) & (cooker.resolution < MAX_MAP_RESOLUTION)


@kernel
def _list_incidences(cooker: HullCooker) -> None:
    """Lists the faces at each vertex, by a counting sort of the faces' corners."""
    starts = cooker.source.face_starts
    corners = cooker.source.face_vertices
    places = cooker.incidence_starts
    for vertex in range(len(places)):
        places[vertex] = 0
    for i in range(len(corners)):
        places[corners[i]] += 1
    for vertex in range(1, len(places)):
        places[vertex] += places[vertex - 1]
    for face in range(len(starts) - 1):
        first, last = starts[face], starts[face + 1] - 1
        for i in range(first, last + 1):
            places[corners[i]] -= 1
            incidence = cooker.incidences[places[corners[i]]]
            incidence.face = face
            incidence.before = corners[i - 1 if i > first else last]
            incidence.after = corners[i + 1 if i < last else first]


def _blocks_for(count: int, width: int = HULL_BLOCK) -> int:
    """Returns how many blocks hold so many items. It is at least one, since a damaged file may lack edges."""
    return maximum((count + width - 1) // width, 1)


@kernel
def _blocks_of_runs(starts: Array[int], width: int) -> int:
    blocks = 0
    for run in range(len(starts) - 1):
        blocks += _blocks_for(starts[run + 1] - starts[run], width)
    return blocks


@kernel
def _assign_memory(cooker: HullCooker, hull: Geometry, address: int) -> int:
    """Gives the hull's arrays their memory from an address on, and returns the end of it."""
    source, count, faces = cooker.source, len(cooker.points), len(cooker.source.normals)
    address = hull.cell_runs.borrow(address, len(cooker.cell_starts))
    address = hull.cell_vertices.borrow(address, _blocks_of_runs(cooker.cell_starts, CELL_BLOCK))
    address = hull.vertex_runs.borrow(address, count + 1)
    address = hull.vertex_edges.borrow(address, _blocks_of_runs(cooker.incidence_starts, HULL_BLOCK))
    address = hull.faces.borrow(address, faces)
    address = hull.face_corners.borrow(address, len(source.face_vertices))
    address = hull.planes.borrow(address, _blocks_for(faces))
    return hull.vertices.borrow(address, count)


@kernel
def plan_hull(cooker: HullCooker) -> int:
    """Works out the support map of `source`. Returns the cache lines that `write_hull` needs, or `RETRY`."""
    count = len(cooker.source.vertices)
    fits = cooker.points.resize(count) & cooker.cell_vertices.resize(count) & cooker.cell_starts.resize(2)
    fits &= cooker.incidence_starts.resize(count + 1) & cooker.face_before.resize(count)
    if not fits & cooker.incidences.resize(len(cooker.source.face_vertices)):
        return RETRY
    cooker.middle = single(cooker.middle)
    for vertex in range(count):
        cooker.points[vertex] = cooker.source.vertices[vertex] - cooker.middle
        cooker.cell_vertices[vertex], cooker.face_before[vertex] = vertex, 0
    cooker.resolution, cooker.cell_starts[0], cooker.cell_starts[1] = 0, 0, count
    while _is_too_coarse(cooker):
        if not _refine(cooker):
            return RETRY
    _list_incidences(cooker)
    return (_assign_memory(cooker, local(Geometry), Geometry.dtype().itemsize) + CACHE_LINE) // CACHE_LINE


def _set_candidate(blocks: Array[Candidate], width: int, index: int, vector: Vec3, item: int) -> None:
    """Sets a candidate of the run that is being written, and repeats it in the rest of its block."""
    block, is_rest = blocks[blocks.count + index // width], lane_numbers(width) >= index % width
    block.vector, block.item = select(is_rest, (vector, item), (block.vector, block.item))


def _end_run(runs: Runs, count: int) -> None:
    """Ends a run of `count` blocks, and notes where the next one starts."""
    starts, blocks = runs
    blocks.resize(blocks.count + count)
    starts.push(blocks.count)


@kernel
def _write_cells(cooker: HullCooker, hull: Geometry) -> None:
    """Writes the first block of every cell, and then the runs of their further blocks."""
    starts, blocks = cooker.cell_starts, hull.cell_vertices
    for cell in range(len(starts) - 1):
        count = starts[cell + 1] - starts[cell]
        for i in range(min(count, CELL_BLOCK)):
            vertex = cooker.cell_vertices[starts[cell] + i]
            _set_candidate(
                blocks, CELL_BLOCK, i, cooker.points[vertex], vertex | IS_LONG * (count > CELL_BLOCK)
            )
        blocks.resize(cell + 1)
    hull.cell_runs.push(len(blocks))
    for cell in range(len(starts) - 1):
        first, stop = starts[cell] + CELL_BLOCK, starts[cell + 1]
        for i in range(first, stop):
            vertex = cooker.cell_vertices[i]
            _set_candidate(blocks, CELL_BLOCK, i - first, cooker.points[vertex], vertex)
        _end_run(cells_of(hull), _blocks_for(stop - starts[cell], CELL_BLOCK) - 1)


@kernel
def _write_edges(cooker: HullCooker, hull: Geometry, vertex: int) -> None:
    """Writes the run of a vertex's edges, each with its direction and its two faces.

    The neighbor that follows the vertex in one of those faces precedes it in the other.
    """
    first, stop = cooker.incidence_starts[vertex], cooker.incidence_starts[vertex + 1]
    for i in range(first, stop):
        cooker.face_before[cooker.incidences[i].before] = cooker.incidences[i].face
    for i in range(first, stop):
        incidence = cooker.incidences[i]
        direction = (cooker.points[incidence.after] - cooker.points[vertex]).unit()
        faces = pack_faces(incidence.face, cooker.face_before[incidence.after])
        _set_candidate(hull.vertex_edges, HULL_BLOCK, i - first, direction, faces)
    _end_run(edges_of(hull), _blocks_for(stop - first))


@kernel
def _write_faces(cooker: HullCooker, hull: Geometry) -> None:
    """Writes the faces with their corners, and their planes in blocks, and finds the inner radius."""
    source, faces = cooker.source, len(cooker.source.normals)
    hull.faces.resize(faces)
    hull.planes.resize(_blocks_for(faces))
    hull.inner_radius = FAR
    for index in range(faces):
        face, first = hull.faces[index], source.face_starts[index]
        count = source.face_starts[index + 1] - first
        face.normal = source.normals[index]
        face.offset = source.offsets[index] - dot(source.normals[index], cooker.middle)
        face.first, face.count = len(hull.face_corners), min(count, MAX_FACE_CORNERS)
        hull.face_corners.resize(face.first + face.count)
        for i in range(face.count):
            vertex = source.face_vertices[first + i * count // face.count]
            hull.face_corners[face.first + i].point = cooker.points[vertex]
        hull.inner_radius = min(hull.inner_radius, max(face.offset, 0.0))
    for index in range(len(hull.planes) * HULL_BLOCK):
        plane = lane(hull.planes[index // HULL_BLOCK], index % HULL_BLOCK)
        face = hull.faces[min(index, faces - 1)]
        plane.normal, plane.offset = face.normal, face.offset


@kernel
def write_hull(cooker: HullCooker, hull: Geometry) -> None:
    """Fills in a record that is followed by the memory that `plan_hull` has just asked for."""
    zero_record(hull)
    next_cache_line = address_of(hull) + Geometry.dtype().itemsize + CACHE_LINE - 1 & -CACHE_LINE
    _assign_memory(cooker, hull, next_cache_line)
    hull.kind, hull.surface, hull.middle, hull.resolution = HULL, hull, cooker.middle, cooker.resolution
    hull.vertex_runs.push(0)
    _write_cells(cooker, hull)
    bounds = double(NOWHERE)
    for vertex in range(len(cooker.points)):
        _write_edges(cooker, hull, vertex)
        point = cooker.source.vertices[vertex]
        hull.vertices.push(point)
        bounds = bounds.joined(Bounds(point, point))
        hull.bounding_radius = max(hull.bounding_radius, cooker.points[vertex].length())
        hull.max_extent = max(hull.max_extent, single(point.length()))
    hull.bounds = bounds.rounded_out()
    _write_faces(cooker, hull)
