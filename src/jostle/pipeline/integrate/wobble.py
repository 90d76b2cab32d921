"""How the impulses of a step change a body's wobble.

The solver keeps a body's inertia as it stood when the step began. But a blow can set a plank spinning about
its length while that length swings around, and spin that is left behind in the old direction has hundreds
of times the energy. So the turn and the spin that the solver gives are corrected, as for a symmetric top.

Such a top, with a moment I across its axis, moves by two steady turns. Its *precession* L / I stays fixed in
the world, and the rest of its spin stays fixed in the body.
"""

from jostle.constants import FAR, MIN_WOBBLE_TURN
from jostle.math import Mat3, Quat, Vec3, cross, dot
from jostle.native import maximum, minimum, reciprocal, select, sqrt, where_needed
from jostle.pipeline.data.bodies import Inertia


def _transverse_inverse_moment(root: Mat3) -> tuple[float, bool]:
    """The inverse moment across the axis of the nearest symmetric top, and whether the moments differ at all.

    It lies between the two most alike eigenvalues of S Sᵀ. Their characteristic polynomial has two turning
    points, and this is the one at which the polynomial is nearer to zero.
    """
    x, y, z = root
    minors = cross(y, z), cross(z, x), cross(x, y)
    trace = dot(x, x) + dot(y, y) + dot(z, z)
    pairs = sum(dot(minor, minor) for minor in minors)
    spread = sqrt(maximum(trace * trace - 3 * pairs, 0.0))
    determinant = dot(x, minors[0]) * dot(x, minors[0])
    low, high = pairs / (trace + spread), (trace + spread) / 3
    at_low, at_high = (abs(((t - trace) * t + pairs) * t - determinant) for t in (low, high))
    return select(at_low < at_high, low, high), spread > 0.01 * trace


def wobble(
    root: Mat3,
    spin: Vec3,
    impulse: Vec3,
    free_turn: Vec3,
    turn: Vec3,
    end_spin: Vec3,
    dt: float,
    is_free: bool,
    is_blow: bool,
) -> tuple[Vec3, Vec3]:
    """Correct the solver's rotation `turn` and final angular velocity `end_spin`, and give both.

    `spin` is the angular velocity at the start. `impulse` is what the solver added to it, apart from the
    wobble of a free body, and `free_turn` is how that body would have turned.

    After a blow the energy is known exactly. An impulse that only answers the wobble gives just a bound.
    """

    def corrected() -> tuple[Vec3, Vec3]:
        inertia = Inertia(root)
        inverse_moment, is_lopsided = _transverse_inverse_moment(inertia.root)

        def precession(rate: Vec3) -> Vec3:
            return inertia.inverse.apply(inertia.inverse.project(rate)) * inverse_moment

        def second_order(vector: Vec3) -> Vec3:
            """What two turns add to their sum (Baker-Campbell-Hausdorff), faded for large angles."""
            return cross(precession(vector), vector) * (2 / (4 + dot(vector, vector)))

        def carried(rate: Vec3, rotation: Quat) -> Vec3:
            return rotation.displacement(rate - precession(rate))

        def of_top() -> tuple[Vec3, Vec3]:
            whole = turn + second_order(spin * dt + turn - free_turn) - second_order(spin * dt)
            rotation = Quat.from_turn(whole)
            end = end_spin + carried(spin + impulse, rotation) - carried(spin, Quat.from_turn(free_turn))
            # The energy is |S⁻¹ ω|² / 2, and turning does no work.
            given, found = (
                inertia.inverse.project(w).length() for w in (spin + impulse, rotation.inverse().rotate(end))
            )
            return whole, end * minimum(given * reciprocal(found), select(is_blow, FAR, 1.0))

        return where_needed(is_lopsided & inertia.is_finite, of_top, (turn, end_spin))

    return where_needed(
        is_free & ((abs(impulse) * dt + abs(turn - free_turn)).largest() > MIN_WOBBLE_TURN),
        corrected,
        (turn, end_spin),
    )
