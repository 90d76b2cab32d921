"""Solves the normal rows of one manifold together, by projected Gauss-Seidel on their small matrix.

The points push on the same two bodies, so each changes the speed of the others. Iterating on the matrix of
those couplings is much cheaper than applying every impulse to the bodies in turn.
"""

import functools
import operator
from collections.abc import Sequence

from jostle.constants import BLOCK_SOLVE_ROUNDS, CONVERGED_SHARE
from jostle.native import fma, memory_barrier, minimum, where_needed
from jostle.pipeline.solver.contacts.records import ContactConstraint

# A row's equation: its mass, and by how much its impulse would fall if the other rows stayed as they are.
RowEquation = tuple[float, float]


def solve_block(
    contact: ContactConstraint, equations: Sequence[RowEquation], order: list[int]
) -> tuple[Sequence[float], bool]:
    """Give the decrease of each point's impulse, and whether the rows are still far from converged.

    The points are solved in the given `order`. The one that comes first takes too much of a large change, so
    a box that lands flat would start to spin. Such a change therefore gets further iterations.
    """
    size = len(equations)

    def iterate(start: Sequence[float], count: int) -> tuple[float, ...]:
        """Run `count` Gauss-Seidel iterations over the points, from the decreases in `start`."""
        decreases = [*start]
        for position, i in enumerate(order * count):
            mass, decrease = equations[i]
            for j in (order[(position + k) % size] for k in range(1, size)):  # The newest value comes last.
                decrease = fma(-decreases[j], contact.coupling(i, j) * mass, decrease)
            decreases[i] = minimum(decrease, contact.points[i].row.impulse)  # A contact cannot pull.
        return tuple(decreases)

    def exceeds(speed: float) -> bool:
        """Whether the first iteration changed any point by more than this speed and a share of its load."""
        limits = (
            fma(CONVERGED_SHARE, contact.points[i].row.impulse, speed * equations[i][0]) for i in range(size)
        )
        beyond = [abs(decrease) > limit for decrease, limit in zip(first_decreases, limits, strict=True)]
        is_any: bool = functools.reduce(operator.or_, beyond)
        return is_any

    def iterate_further() -> tuple[float, ...]:
        memory_barrier()
        closer = iterate(first_decreases, some_iterations)
        return where_needed(exceeds(large_speed), lambda: iterate(closer, more_iterations), closer)

    (small_speed, some_iterations), (large_speed, more_iterations) = BLOCK_SOLVE_ROUNDS
    first_decreases = iterate([0.0] * size, 1)
    is_large = exceeds(small_speed)
    return where_needed(is_large, iterate_further, first_decreases) if size > 1 else first_decreases, is_large
