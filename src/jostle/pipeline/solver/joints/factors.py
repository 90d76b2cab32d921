"""Solves a joint's locked axes together, by the Cholesky factors L D Lᵀ of their matrix K = J M⁻¹ Jᵀ."""

from jostle.constants import WEAKEST_PIVOT
from jostle.native import fma, maximum, memory_barrier, reciprocal, select
from jostle.pipeline.solver.joints.rows import JointPair, can_move


def factor(pair: JointPair) -> None:
    """Factor the matrix of the locked axes as K = L D Lᵀ.

    A driven axis gets a row of L too, and the effective mass that it has while all the locked axes are held.
    Its value becomes what it would be if they had no error.
    """
    joint, locked = pair.joint, pair.pattern.locked
    couplings: dict[int, list[float]] = {}  # rows of L D
    memory_barrier()

    def reduced(axis: int, count: int) -> float:
        """Fill in an axis's row of L, and give its effective mass with `count` locked axes held."""
        own = remaining = pair.coupling(axis, axis)
        couplings[axis] = []
        for j in locked[:count]:
            coupling = pair.coupling(axis, j)
            for k in range(j):
                coupling = fma(-couplings[axis][k], joint.rows[j].factors[k], coupling)
            couplings[axis].append(coupling)
            joint.rows[axis].factors[j] = share = coupling * joint.rows[j].effective_mass
            remaining = fma(-share, coupling, remaining)
        return select(can_move(joint, axis, own), reciprocal(maximum(remaining, own * WEAKEST_PIVOT)), 0.0)

    for axis in locked:
        joint.rows[axis].effective_mass = select(pair.is_locked(axis), reduced(axis, axis), 0.0)
    for axis in pair.pattern.driven:
        mass = select(joint.driven >> axis & 1 != 0, reduced(axis, len(locked)), 0.0)
        joint.drives[axis].effective_mass = joint.drives[axis].inertia = mass
    errors = forward_substitute(pair, [joint.rows[axis].value for axis in locked])
    for axis in pair.pattern.driven:
        row = joint.rows[axis]
        row.value = select(pair.is_locked(axis), row.value, without_locks(pair, axis, row.value, errors))


def forward_substitute(pair: JointPair, values: list[float]) -> list[float]:
    """Multiply the values by L⁻¹, in place."""
    for i in range(len(values)):
        values[i] = without_locks(pair, i, values[i], values[:i])
    return values


def without_locks(pair: JointPair, axis: int, value: float, locked: list[float]) -> float:
    """What would be left of an axis's value or speed if those of the locked axes were brought to zero.

    `locked` holds the values or speeds of the locked axes, after `forward_substitute`.
    """
    for j, other in enumerate(locked):
        value = fma(-pair.joint.rows[axis].factors[j], other, value)
    return value


def back_substitute(pair: JointPair, values: list[float]) -> list[float]:
    """Multiply the values by L⁻ᵀ, in place."""
    for j in reversed(range(len(values))):
        for i in range(j + 1, len(values)):
            values[j] = fma(-pair.joint.rows[i].factors[j], values[i], values[j])
    return values


def stopping_impulses(pair: JointPair, speeds: list[float]) -> list[float]:
    """The impulses that would take these speeds away from the locked axes."""
    rows, speeds = pair.joint.rows, forward_substitute(pair, speeds)
    return back_substitute(pair, [-speed * rows[i].effective_mass for i, speed in enumerate(speeds)])
