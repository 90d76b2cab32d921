"""Casts the wheels against the bodies near them.

A wheel is a cylinder with rounded shoulders. It is cast down along its suspension twice: where it is, and
where it will be at the end of the step. In between, the road is taken as straight. A fast wheel thus rises by
the height of a bump, and not by what the slope of its edge would come to over a whole step.

Whatever is too steep to roll onto is a *wall*, which the wheel meets as a rigid shape.
"""

from jostle.collision.collider import Collider, LeafMaterial, faces_one_way
from jostle.collision.queries.piece_search import PieceSearch
from jostle.constants import (
    FAR,
    MIN_ROAD_COSINE,
    SHORT_WHEEL_PATH,
    WALL_MARGIN,
    WHEEL_TIE,
)
from jostle.geometry.convex.shape import Transform
from jostle.geometry.cooking.records import COMPOUND, MESH, TRIANGLE
from jostle.math import ZERO, Quat, Vec3, dot
from jostle.native import copy_record, double, kernel, local, single
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.records import ActiveVehicle, WheelConstraint, WheelHit
from jostle.pipeline.solver.vehicles.wheel_shape import (
    WheelPose,
    clears_edges,
    depth_on_face,
    is_below,
    is_flat,
    place_wheel,
    shape_wheel,
)
from jostle.state.schema.vehicle import WheelState


def _poses_on(solver: Solver, chassis: Collider, ground: Collider) -> tuple[Transform, Transform]:
    """The pose of the chassis in the frame of the ground: now, and after both have coasted for a step."""
    dt, back = double(solver.dynamics.dt), double(ground.axes).transposed()
    own, other = solver.dynamics.bodies[chassis.slot], solver.dynamics.bodies[ground.slot]
    offset, axes, center = chassis.position - ground.position, double(chassis.axes), double(chassis.center)
    turn, undo = Quat.from_turn(own.turn_rate * dt), Quat.from_turn(other.turn_rate * -dt)
    moved = (offset - ground.center - turn.displacement(center)).plus(own.velocity - other.velocity, dt)
    end = Transform(
        back.apply(undo.rotate(moved) + ground.center), back.times((undo * turn).axes().times(axes))
    )
    return Transform(back.apply(offset), back.times(axes)), end


@kernel
def _note_hit(
    solver: Solver, search: PieceSearch, hit: WheelHit, normal: Vec3, depth: float, rise: float
) -> None:
    """Make the present piece a wheel's hit. The normal is in the frame of that piece's body."""
    body = solver.collision.colliders[search.row]
    surface = LeafMaterial.of(body)
    if body.kind == COMPOUND:
        surface = surface.overridden(body.geometry.leaves[search.pieces.leaf])
    surface = surface.on_face(search.pieces.geometry(search.pieces.leaf).friction_of(search.pieces.triangle))
    hit.row, hit.normal, hit.depth, hit.rise = search.row, body.axes.apply(single(normal)), depth, rise
    hit.friction, hit.static_friction = surface.friction, surface.sticking_friction
    hit.combine = surface.friction_combine


@kernel
def _lets_through(solver: Solver, search: PieceSearch, normal: Vec3, gap: float) -> bool:
    """Whether the present piece is one-way, and the wheel comes from another side or is inside it."""
    if not solver.collision.colliders[search.row].is_one_way:
        return False
    is_inside = gap < -search.local_shape.radius
    return is_inside or not faces_one_way(normal, solver.state.bodies[search.row].one_way)


@kernel
def _search_down(search: PieceSearch, pose: WheelPose, top: float, least: float) -> tuple[float, Vec3]:
    """By conservative advancement, find the compression and the normal on the present piece, or give −FAR."""
    place_wheel(search.local_shape, pose, top)
    search.local_direction = -pose.up
    distance, found = search.advance(double(0.0), max(top - least, 0.0))
    cosine = -dot(found.normal, pose.up)
    if distance > FAR / 2 or cosine < MIN_ROAD_COSINE:
        return double(-FAR), -found.normal
    return top - distance - min(found.gap, 0.0) / cosine, -found.normal


@kernel
def _cast_down(
    solver: Solver,
    search: PieceSearch,
    pose: WheelPose,
    top: float,
    path: Vec3,
    hit: WheelHit,
    may_search: bool,
) -> bool:
    """Cast the wheel down from a height onto the present piece. Says whether that improved its hit."""
    tire, piece = search.local_shape, search.piece
    least, depth, normal, is_exact = hit.depth + WHEEL_TIE * tire.half.x, double(FAR), pose.up, False
    if is_flat(piece):
        depth, normal, is_exact = depth_on_face(tire, piece, pose, top)
    if not is_exact and depth > least:
        if not may_search:
            return False
        known = double(solver.collision.colliders[search.row].axes.project(hit.normal))
        if piece.kind == TRIANGLE and clears_edges(tire, piece, pose, least, known):
            return False
        depth, normal = _search_down(search, pose, top, least)
    if depth <= least or _lets_through(solver, search, normal, top - depth):
        return False
    _note_hit(solver, search, hit, normal, depth, -dot(normal, path) / dot(normal, pose.up))
    return True


@kernel
def _cast_ahead(
    solver: Solver, search: PieceSearch, wheel: WheelState, pose: WheelPose, path: Vec3, hit: WheelHit
) -> bool:
    """Cast the wheel along its path. Says whether the present piece is a wall.

    It is cast at the top of its travel, since the suspension takes up whatever is lower.
    """
    tire, piece, top = search.local_shape, search.piece, double(wheel.travel)
    if is_flat(piece) and is_below(tire, piece, pose, top + min(dot(path, pose.up), 0.0)):
        return False
    place_wheel(tire, pose, top)
    search.local_direction = path.unit()
    distance, found = search.advance(double(WALL_MARGIN * wheel.radius), path.length())
    normal, cosine = -found.normal, -dot(found.normal, pose.up)
    if distance > FAR / 2 or cosine >= MIN_ROAD_COSINE or _lets_through(solver, search, normal, found.gap):
        return False
    depth, rise = distance * dot(normal, search.local_direction) - found.gap, -dot(normal, path)
    depth += min(cosine, 0.0) * (top - wheel.motion.compression)  # What is overhead meets it where it is.
    if hit.row < 0 or depth + rise > hit.depth + hit.rise:
        _note_hit(solver, search, hit, normal, depth, rise)
    return True


@kernel
def _may_touch(chassis: Collider, ground: Collider, leaf: int) -> bool:
    """Whether a piece of the ground is solid, and the filters let the chassis collide with it."""
    rules = ground.filter
    if ground.kind == COMPOUND:
        rules = rules.overridden(ground.geometry.leaves[leaf])
    return rules.trigger == 0 and chassis.filter.admits(rules)


@kernel
def _cast_wheel(
    solver: Solver,
    search: PieceSearch,
    wheel: WheelState,
    own: WheelConstraint,
    start: WheelPose,
    end: WheelPose,
) -> None:
    """Cast one wheel against the pieces of the body in `search.row`."""
    chassis, ground = solver.collision.colliders[wheel.row], solver.collision.colliders[search.row]
    region = wheel.bounds(start.center, start.up, start.axle).joined(
        wheel.bounds(end.center, end.up, end.axle)
    )
    if not region.overlaps(ground.core.padded(ground.radius)):
        return
    pieces, path, top = search.pieces, end.center - start.center, double(wheel.travel)
    raised = top + max(-dot(path, end.up), 0.0)  # or else a falling wheel might start below a thin mesh
    is_short = path.length() < SHORT_WHEEL_PATH * wheel.radius
    shape_wheel(search.local_shape, wheel)
    # On a mesh the faces come first. What they lift the wheel to rules out most edges.
    for turn in range(0 if ground.kind == MESH else 1, 2):
        pieces.begin(region)
        while pieces.next():
            if not _may_touch(chassis, ground, pieces.leaf):
                continue
            pieces.load(pieces.leaf, pieces.triangle, search.piece)
            is_wall = _cast_ahead(solver, search, wheel, start, path, own.obstacle) if turn else False
            if _cast_down(solver, search, start, top, path, own.start, turn == 1) and is_short:
                if own.start.depth + own.start.rise > own.end.depth:
                    copy_record(own.end, own.start)
                    own.end.depth += own.end.rise
            elif not (is_short or is_wall):
                _cast_down(solver, search, end, raised, path, own.end, turn == 1)


@kernel
def _cast_on_bodies(solver: Solver, active: ActiveVehicle, are_dynamic: bool) -> None:
    """Cast a vehicle's wheels against those bodies near it that are dynamic, or against the others."""
    vehicle, wheels, search = solver.state.vehicles[active.index], solver.state.wheels, local(PieceSearch)
    chassis, index = solver.collision.colliders[vehicle.row], active.first_pair
    while index >= 0:
        search.row, index = solver.vehicles.pairs[index].row, solver.vehicles.pairs[index].next
        ground = solver.collision.colliders[search.row]
        if ground.dynamic != are_dynamic:
            continue
        search.pieces.of(ground.geometry, ground.scale)
        now, then = _poses_on(solver, chassis, ground)
        for i in range(active.first, active.stop):
            wheel, own = wheels[i], solver.vehicles.wheels[i]
            start = WheelPose.of(now, wheel.position, vehicle.up, own.axle)
            end = WheelPose.of(then, wheel.position, vehicle.up, own.axle)
            _cast_wheel(solver, search, wheel, own, start, end)


@kernel
def cast_vehicle(solver: Solver, active: ActiveVehicle) -> None:
    """Find the hits of all the wheels of a vehicle."""
    for i in range(active.first, active.stop):
        wheel, own = solver.state.wheels[i], solver.vehicles.wheels[i]
        own.axle = wheel.axle(solver.state.vehicles[active.index])
        own.start.row = own.end.row = own.obstacle.row = -1
        own.start.depth = own.end.depth = -wheel.travel
        own.start.normal = own.end.normal = ZERO
    for turn in range(2):
        _cast_on_bodies(solver, active, turn == 1)
        for i in range(active.first, active.stop if turn == 0 else 0):
            copy_record(solver.vehicles.wheels[i].firm, solver.vehicles.wheels[i].start)


@kernel
def road_hit(own: WheelConstraint) -> WheelHit:
    """The hit on the body that carries a wheel in this step, which is the higher of the two."""
    return (
        own.end if own.start.row < 0 or (own.end.row >= 0 and own.end.depth > own.start.depth) else own.start
    )
