"""Makes an edge of the constraint graph from each joint that can move a body."""

from jostle.constants import LIST_GRAIN
from jostle.geometry.joint_axes import AXES
from jostle.math import ZERO
from jostle.native import LANES, RETRY, kernel, parallel, prefetch
from jostle.pipeline.data.bodies import IS_JOINTED
from jostle.pipeline.data.joint_graph import joint_acts, vertices_of
from jostle.pipeline.solver.islands.motor_loads import holds_by_friction
from jostle.pipeline.solver.islands.records import IS_WEDGED
from jostle.pipeline.solver.joints.records import pattern_of
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import IDLE, drop_idle, joint_bucket
from jostle.state.schema.joint import chosen_axis


@kernel
def _note_jointed(solver: Solver, vertex: int) -> None:
    """Flag a vertex's body as having a joint, if it can be moved."""
    if vertex > 0:
        solver.dynamics.bodies[vertex].flags |= IS_JOINTED


@kernel
def _list_edges(solver: Solver, start: int, stop: int) -> None:
    """Write an edge for each of a range of the joints that may move."""
    table, rows, any_idle, driven = solver.state.joints, solver.dynamics.joint_rows, False, 0
    for i in range(start, stop):
        prefetch(table[rows[min(i + LANES, stop - 1)]])
        row, edge = rows[i], solver.edges[i]
        joint, result = table[row], solver.impulses.joints[row]
        result.force, result.solved, result.member = ZERO, 0, -1
        for axis in range(AXES):
            result.efforts[axis] = 0.0
        if joint_acts(solver.collision, joint):
            edge.a, edge.b = vertices_of(solver.collision, joint)
            edge.item, edge.bucket = row, joint_bucket(pattern_of(joint))
            is_warm = solver.state.settings.warm_start and joint.is_warm
            edge.marks = IS_WEDGED if not is_warm and holds_by_friction(joint) else 0
            driven |= joint.driven
            _note_jointed(solver, edge.a)
            _note_jointed(solver, edge.b)
        else:
            edge.bucket, any_idle = IDLE, True
    if driven:
        solver.joints.has_drives = True
    if any_idle:
        solver.may_drop_edges = True


@kernel
def list_joints(solver: Solver) -> int:
    """List the joints as edges, and sum up the efforts on each."""
    state, table, count = solver.state, solver.state.joints, len(solver.dynamics.joint_rows)
    if not solver.impulses.joints.resize(len(table) + 1) & solver.edges.resize(count):
        return RETRY
    solver.joints.has_drives = solver.may_drop_edges = False
    parallel(solver.thread_pool, _list_edges, solver, count, LIST_GRAIN)
    for i in range(len(state.efforts)):
        effort = state.efforts[i]
        if joint_acts(solver.collision, table[effort.row]):
            axis = chosen_axis(table[effort.row].main_axis, effort.along)
            solver.impulses.joints[effort.row].efforts[axis] += effort.value
    if solver.may_drop_edges:
        drop_idle(solver, 0)
    return 0
