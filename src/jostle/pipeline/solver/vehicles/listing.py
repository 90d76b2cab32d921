"""Lists the vehicles that move in a step, and finds what their wheels touch.

The box of a chassis covers its wheels. So the broadphase's pairs are all that the wheels can reach, less what
filters, joints and hooks exclude.
"""

from jostle.constants import VEHICLE_GRAIN
from jostle.native import RETRY, kernel, parallel, reciprocal, zero_record
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.casting import cast_vehicle, road_hit
from jostle.pipeline.solver.vehicles.records import ActiveVehicle


@kernel
def _list_active(solver: Solver) -> None:
    """List the vehicles whose chassis is awake and can be moved."""
    vehicles, first = solver.vehicles, 0
    for slot in range(len(vehicles.active_at)):
        vehicles.active_at[slot] = -1
    for index in range(len(solver.state.vehicles)):
        vehicle = solver.state.vehicles[index]
        slot = solver.collision.identities[vehicle.row].vertex
        if slot > 0 and solver.state.bodies[vehicle.row].inverse_mass > 0:
            vehicles.active_at[slot] = len(vehicles.active)
            vehicles.active.resize(len(vehicles.active) + 1)
            active = vehicles.active[vehicles.active_at[slot]]
            active.index, active.slot, active.first_pair = index, slot, -1
            active.first, active.stop = first, first + vehicle.wheel_count
        first += vehicle.wheel_count


@kernel
def _list_near(solver: Solver, row: int, other: int) -> None:
    """If the body in a row is a chassis, put another at the front of its list."""
    vehicles = solver.vehicles
    index, count = vehicles.active_at[solver.collision.identities[row].slot], len(vehicles.pairs)
    if index >= 0 and vehicles.pairs.resize(count + 1):
        vehicles.pairs[count].row, vehicles.pairs[count].next = other, vehicles.active[index].first_pair
        vehicles.active[index].first_pair = count


@kernel
def _cast_range(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        cast_vehicle(solver, solver.vehicles.active[index])


@kernel
def _note_link(solver: Solver, active: ActiveVehicle, slot: int) -> None:
    """If a body is a link of an articulation, note that this vehicle acts on it."""
    on_links = solver.vehicles.on_links
    if len(solver.forest.branches) and solver.forest.branch_of[slot] >= 0:
        if len(on_links) == 0:
            on_links.resize(len(solver.dynamics.bodies))
            for i in range(len(on_links)):
                zero_record(on_links[i])
        on_links[slot].is_used = active.has_links = True


@kernel
def _add_edge(solver: Solver, active: ActiveVehicle, row: int, force: float) -> None:
    """Tie the body in a row to a chassis, if a wheel can move it."""
    edges = solver.vehicles.edges
    slot = solver.collision.identities[row].vertex if row >= 0 else 0
    if slot > 0:
        edges.resize(len(edges) + 1)
        edge = edges[len(edges) - 1]
        edge.chassis, edge.ground, edge.force = active.slot, slot, force
        _note_link(solver, active, slot)


@kernel
def find_vehicles(solver: Solver) -> int:
    """List the vehicles that move, cast their wheels, and list the dynamic bodies that those touch."""
    vehicles, state, pairs = solver.vehicles, solver.state, solver.contacts.pairs
    slots = len(solver.dynamics.bodies)
    fits = vehicles.active.reserve(len(state.vehicles)) & vehicles.wheels.resize(len(state.wheels))
    fits &= vehicles.active_at.resize(slots) & vehicles.edges.reserve(2 * len(state.wheels))
    if (
        not fits
        & vehicles.on_links.reserve(slots if len(solver.forest.branches) else 0)
        & vehicles.solve.ready()
    ):
        return RETRY
    _list_active(solver)
    vehicles.pairs.resize(0)
    for i in range(len(pairs) if len(vehicles.active) else 0):
        _list_near(solver, pairs[i].a, pairs[i].b)
        _list_near(solver, pairs[i].b, pairs[i].a)
    if not vehicles.pairs.fits:
        return RETRY
    parallel(solver.thread_pool, _cast_range, solver, len(vehicles.active), VEHICLE_GRAIN)
    for index in range(len(vehicles.active)):
        active = vehicles.active[index]
        body, active.has_links = solver.dynamics.bodies[active.slot], False
        weight = body.acceleration.length() * reciprocal(body.inverse_mass.largest())
        _note_link(solver, active, active.slot)
        for i in range(active.first, active.stop):
            _add_edge(solver, active, road_hit(vehicles.wheels[i]).row, weight * state.wheels[i].share)
            _add_edge(solver, active, vehicles.wheels[i].obstacle.row, 0.0)
    return 0
