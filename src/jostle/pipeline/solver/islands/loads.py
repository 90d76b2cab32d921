"""Stiffness follows the load: an island that would sag gets more substeps, and so stiffer springs.

A contact or a joint is a spring of stiffness m ω², where m is its effective mass and ω is in proportion to
the substeps. So a load F makes it give by F (1 / mₐ + 1 / m_b) / ω². An island whose springs would give too
far has its substeps doubled until they do not. No mass is changed, so momentum is kept.

The estimates read which bodies touch, and never how deep. Depth tells load only if a spring is as stiff as it
was in the last step. For the same reason a jointed assembly is never softer than it must be to hang from its
heaviest body, whatever it touches. Joints that stretched in flight would else snap shut when it lands.
"""

from jostle.constants import (
    MAX_HEAP_DOUBLINGS,
    MAX_ISLAND_WORK,
    SUBSTEPS,
)
from jostle.native import kernel, single
from jostle.pipeline.solver.islands.forces import (
    note_applied_forces,
    weigh_applied_forces,
    weigh_spins,
    weigh_tensions,
    weigh_wheels,
)
from jostle.pipeline.solver.islands.heaps import measure_heaps
from jostle.pipeline.solver.islands.joint_loads import read_joint_loads
from jostle.pipeline.solver.islands.spans import find_spans
from jostle.pipeline.solver.islands.weights import weigh_assemblies, weigh_islands
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.softness import base_frequency


@kernel
def weigh(solver: Solver) -> None:
    """Give each island's root its demand, from every kind of load."""
    settings = solver.state.settings
    # Whoever asks for fewer substeps than usual asks for softer springs too.
    period = min(single(settings.substeps) / SUBSTEPS, 1.0) / base_frequency(settings)
    solver.compliance = period * period
    if solver.joint_count:
        read_joint_loads(solver)
        weigh_assemblies(solver)
        find_spans(solver, settings.warm_start)
    weigh_islands(solver)
    if len(solver.edges) << MAX_HEAP_DOUBLINGS > MAX_ISLAND_WORK:
        measure_heaps(solver)
    if settings.warm_start:
        weigh_tensions(solver)
    weigh_spins(solver)
    weigh_wheels(solver)
    if note_applied_forces(solver):
        weigh_applied_forces(solver)
