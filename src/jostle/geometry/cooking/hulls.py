"""Lays a hull out for kernels: its faces, and its support map. All of it shares one block of memory."""

from jostle.constants import FAR, MAX_FACE_CORNERS, MAX_MAP_RESOLUTION
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.convex.support_map import FACE_BITS, Runs, cell_count, cell_direction, cells_of, edges_of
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

CROWDED_CELLS = 1 / 16  # the share of the cells that may need a further block; lanes wait for the longest
CELL_OVERLAP = 1e-5  # of a cell's width; more than the rounding in finding a direction's cell


class HullSource(Record):
    """A copy of a polytope's arrays."""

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


class HullBaker(Record):
    """Scratch memory, which serves one hull after another."""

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
def _farthest(baker: HullBaker, parent: int, direction: Vec3) -> Vec3:
    best = baker.points[baker.cell_vertices[baker.cell_starts[parent]]]
    for i in range(baker.cell_starts[parent] + 1, baker.cell_starts[parent + 1]):
        if dot(baker.points[baker.cell_vertices[i]] - best, direction) > 0:
            best = baker.points[baker.cell_vertices[i]]
    return best


def _corner_direction(cell: int, resolution: int, corner: int) -> Vec3:
    """Corners 0 to 3 of a cell, or as 4 its center."""
    u, v = ((corner >> i & 1) * (1 + 2 * CELL_OVERLAP) - CELL_OVERLAP + 0.5 * (corner >> 2) for i in (0, 1))
    return cell_direction(cell, resolution, u, v)


def _is_beaten(point: Vec3, rivals: Array[Vec3], directions: Array[Vec3]) -> bool:
    """Whether one rival is farther along all four corners of a cell, and so along all of the cell."""
    is_beaten = False
    for rival in range(5):
        leads = [dot(rivals[rival] - point, directions[corner]) for corner in range(4)]
        is_beaten |= minimum(minimum(leads[0], leads[1]), minimum(leads[2], leads[3])) > 0
    return is_beaten


@kernel
def _list_cell(baker: HullBaker, cell: int, resolution: int, parent: int) -> None:
    """Keep those of the parent cell's vertices that may be the farthest somewhere in this one."""
    directions, rivals = local_array(Vec3, 5), local_array(Vec3, 5)
    for corner in range(5):
        directions[corner] = _corner_direction(cell, resolution, corner)
        rivals[corner] = _farthest(baker, parent, directions[corner])
    first = len(baker.finer_vertices)
    for i in range(baker.cell_starts[parent], baker.cell_starts[parent + 1]):
        if not _is_beaten(baker.points[baker.cell_vertices[i]], rivals, directions):
            baker.finer_vertices.append(baker.cell_vertices[i])
    if len(baker.finer_vertices) == first:  # Only rounding could do that.
        baker.finer_vertices.append(baker.cell_vertices[baker.cell_starts[parent]])


@kernel
def _refine(baker: HullBaker) -> bool:
    """Divide each cell in four, or the first one in six. False if there is no room."""
    coarse, fine = baker.resolution, max(2 * baker.resolution, 1)
    if not baker.finer_starts.resize(cell_count(fine) + 1):
        return False
    baker.finer_vertices.resize(0)
    baker.finer_starts[0] = 0
    for cell in range(cell_count(fine)):
        parent = (cell // fine >> 1) * coarse + (cell % fine >> 1) if coarse else 0
        _list_cell(baker, cell, fine, parent)
        baker.finer_starts[cell + 1] = len(baker.finer_vertices)
    fits = baker.cell_starts.resize(len(baker.finer_starts)) & baker.finer_vertices.fits
    if not fits & baker.cell_vertices.resize(len(baker.finer_vertices)):
        return False
    for i in range(len(baker.cell_starts)):
        baker.cell_starts[i] = baker.finer_starts[i]
    for i in range(len(baker.cell_vertices)):
        baker.cell_vertices[i] = baker.finer_vertices[i]
    baker.resolution = fine
    return True


@kernel
def _is_too_coarse(baker: HullBaker) -> bool:
    """Nearly every cell should fit in a block. The cells stay fewer than twice the vertices."""
    cells = cell_count(baker.resolution)
    is_crowded = _blocks_of_runs(baker.cell_starts, CELL_BLOCK) > cells * (1 + CROWDED_CELLS)
    return is_crowded & (2 * cells < len(baker.points)) & (baker.resolution < MAX_MAP_RESOLUTION)


@kernel
def _list_incidences(baker: HullBaker) -> None:
    """Sort the faces' corners by vertex."""
    starts, corners, places = baker.source.face_starts, baker.source.face_vertices, baker.incidence_starts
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
            incidence = baker.incidences[places[corners[i]]]
            incidence.face = face
            incidence.before = corners[i - 1 if i > first else last]
            incidence.after = corners[i + 1 if i < last else first]


def _blocks_for(count: int, width: int = HULL_BLOCK) -> int:
    """At least one, as a vertex of a damaged file may have no edges."""
    return maximum((count + width - 1) // width, 1)


@kernel
def _blocks_of_runs(starts: Array[int], width: int) -> int:
    blocks = 0
    for run in range(len(starts) - 1):
        blocks += _blocks_for(starts[run + 1] - starts[run], width)
    return blocks


@kernel
def _share_out(baker: HullBaker, hull: Geometry, address: int) -> int:
    """Give the hull's arrays their memory from an address on. Gives the end."""
    source, count, faces = baker.source, len(baker.points), len(baker.source.normals)
    address = hull.cell_runs.borrow(address, len(baker.cell_starts))
    address = hull.cell_vertices.borrow(address, _blocks_of_runs(baker.cell_starts, CELL_BLOCK))
    address = hull.vertex_runs.borrow(address, count + 1)
    address = hull.vertex_edges.borrow(address, _blocks_of_runs(baker.incidence_starts, HULL_BLOCK))
    address = hull.faces.borrow(address, faces)
    address = hull.face_corners.borrow(address, len(source.face_vertices))
    address = hull.planes.borrow(address, _blocks_for(faces))
    return hull.vertices.borrow(address, count)


@kernel
def plan_hull(baker: HullBaker) -> int:
    """Work out the support map of `source`. Gives the cache lines that `write_hull` needs, or `RETRY`."""
    count = len(baker.source.vertices)
    fits = baker.points.resize(count) & baker.cell_vertices.resize(count) & baker.cell_starts.resize(2)
    fits &= baker.incidence_starts.resize(count + 1) & baker.face_before.resize(count)
    if not fits & baker.incidences.resize(len(baker.source.face_vertices)):
        return RETRY
    baker.middle = single(baker.middle)
    for vertex in range(count):
        baker.points[vertex] = baker.source.vertices[vertex] - baker.middle
        baker.cell_vertices[vertex], baker.face_before[vertex] = vertex, 0
    baker.resolution, baker.cell_starts[0], baker.cell_starts[1] = 0, 0, count
    while _is_too_coarse(baker):
        if not _refine(baker):
            return RETRY
    _list_incidences(baker)
    return (_share_out(baker, local(Geometry), Geometry.dtype().itemsize) + CACHE_LINE) // CACHE_LINE


def _set_candidate(blocks: Array[Candidate], width: int, index: int, vector: Vec3, item: int) -> None:
    """Of the run that is being written. It also fills the rest of its block."""
    block, is_rest = blocks[blocks.count + index // width], lane_numbers(width) >= index % width
    block.vector, block.item = select(is_rest, (vector, item), (block.vector, block.item))


def _end_run(runs: Runs, width: int, count: int) -> None:
    starts, blocks = runs
    blocks.resize(blocks.count + _blocks_for(count, width))
    starts.push(blocks.count)


@kernel
def _write_cells(baker: HullBaker, hull: Geometry) -> None:
    for cell in range(len(baker.cell_starts) - 1):
        first, stop = baker.cell_starts[cell], baker.cell_starts[cell + 1]
        for i in range(first, stop):
            vertex = baker.cell_vertices[i]
            _set_candidate(hull.cell_vertices, CELL_BLOCK, i - first, baker.points[vertex], vertex)
        _end_run(cells_of(hull), CELL_BLOCK, stop - first)


@kernel
def _write_edges(baker: HullBaker, hull: Geometry, vertex: int) -> None:
    """An edge to the next vertex of one face comes from the vertex before in another."""
    first, stop = baker.incidence_starts[vertex], baker.incidence_starts[vertex + 1]
    for i in range(first, stop):
        baker.face_before[baker.incidences[i].before] = baker.incidences[i].face
    for i in range(first, stop):
        incidence = baker.incidences[i]
        direction = (baker.points[incidence.after] - baker.points[vertex]).unit()
        faces = incidence.face | baker.face_before[incidence.after] << FACE_BITS
        _set_candidate(hull.vertex_edges, HULL_BLOCK, i - first, direction, faces)
    _end_run(edges_of(hull), HULL_BLOCK, stop - first)


@kernel
def _write_faces(baker: HullBaker, hull: Geometry) -> None:
    source, faces = baker.source, len(baker.source.normals)
    hull.faces.resize(faces)
    hull.planes.resize(_blocks_for(faces))
    hull.inner_radius = FAR
    for index in range(faces):
        face, first = hull.faces[index], source.face_starts[index]
        count = source.face_starts[index + 1] - first
        face.normal = source.normals[index]
        face.offset = source.offsets[index] - dot(source.normals[index], baker.middle)
        face.first, face.count = len(hull.face_corners), min(count, MAX_FACE_CORNERS)
        hull.face_corners.resize(face.first + face.count)
        for i in range(face.count):
            vertex = source.face_vertices[first + i * count // face.count]
            hull.face_corners[face.first + i].point = baker.points[vertex]
        hull.inner_radius = min(hull.inner_radius, max(face.offset, 0.0))
    for index in range(len(hull.planes) * HULL_BLOCK):
        plane, face = (
            lane(hull.planes[index // HULL_BLOCK], index % HULL_BLOCK),
            hull.faces[min(index, faces - 1)],
        )
        plane.normal, plane.offset = face.normal, face.offset


@kernel
def write_hull(baker: HullBaker, hull: Geometry) -> None:
    """Fill in a record that is followed by the memory that `plan_hull` has just asked for."""
    zero_record(hull)
    _share_out(baker, hull, address_of(hull) + Geometry.dtype().itemsize + CACHE_LINE - 1 & -CACHE_LINE)
    hull.kind, hull.surface, hull.middle, hull.resolution = HULL, hull, baker.middle, baker.resolution
    hull.cell_runs.push(0)
    hull.vertex_runs.push(0)
    _write_cells(baker, hull)
    bounds = double(NOWHERE)
    for vertex in range(len(baker.points)):
        _write_edges(baker, hull, vertex)
        point = baker.source.vertices[vertex]
        hull.vertices.push(point)
        bounds = bounds.joined(Bounds(point, point))
        hull.bounding_radius = max(hull.bounding_radius, baker.points[vertex].length())
        hull.reach = max(hull.reach, single(point.length()))
    hull.bounds = bounds.rounded_out()
    _write_faces(baker, hull)
