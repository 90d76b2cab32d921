"""Soft constraints: a hard constraint as a stiff, damped spring that is stepped by implicit Euler.

This is the formulation of Erin Catto's "Soft Constraints" (GDC 2011). docs/solver.md derives it, and its
stability limit.
"""

from jostle.constants import (
    CONVERGED_SHARE,
    DAMPING_RATIO,
    DT,
    FACE_FRICTION_STEP,
    FRICTION_STEP,
    LIGHT_DAMPING_RATIO,
    MAX_FREQUENCY,
    MAX_JOINT_DAMPING_RATIO,
    MAX_LOAD_DEPTH,
    SLIP_BIAS,
    STIFFNESS,
    SUBSTEPS,
)
from jostle.native import Record, fma, maximum, minimum, select, single, sqrt
from jostle.pipeline.solver.islands.records import iteration_doublings, substep_doublings
from jostle.state.schema.tables import Settings, substeps_of


def base_frequency(settings: Settings) -> float:
    """The frequency ω in rad/s of the springs in an island with light loads.

    A stiffer spring would be unstable, because iterations find its force only with a lag.
    """
    h = single(settings.dt / substeps_of(settings))
    return minimum(STIFFNESS * sqrt(single(settings.iterations)) / h, MAX_FREQUENCY)


def mass_scale_of(gain: float) -> float:
    """The share of the rigid impulse that a spring applies: g / (1 + g)."""
    return gain / (1 + gain)


def soft_decrease(rigid: float, accumulated: float, mass_scale: float) -> float:
    """By how much a soft row's impulse falls in an iteration: s × m (v + β x) + (1 − s) λ.

    `rigid` is m (v + β x), by which a rigid row's impulse would fall. `accumulated` is the impulse λ so far.
    """
    return fma(mass_scale, rigid, accumulated * (1 - mass_scale))  # type: ignore[no-any-return]


class Softness(Record):
    """The substeps of one island, and the coefficients of its springs."""

    substeps: int
    iterations: int
    converged_share: float  # A contact that moves by less than this share of its load needs no relaxing.
    relaxes_always: bool  # The slow modes of an island with great loads are damped by nothing else.
    dt: float  # s in the step
    h: float  # s in a substep
    inverse_h: float
    frequency: float  # ω in rad/s

    # Contacts.
    bias_rate: float  # β in 1/s; error × β is the speed that undoes the error
    gain: float  # g; the impulse that answers a unit of speed, in effective masses
    mass_scale: float  # s = g / (1 + g)
    max_push_speed: float
    max_load: float  # m/s a substep; depth beyond what would carry this is an overlap
    slip_bias_rate: float  # 1/s at which friction takes back what has slipped in the step
    friction_step: float  # the share of its correction that friction applies
    face_friction_step: float  # the same where three or four points touch

    # Joints.
    joint_damping_ratio: float
    lock_damping_ratio: float  # the least for a locked axis

    @property
    def stiffness(self) -> float:
        """In 1/s. At rest, the impulse of a substep is effective mass × stiffness × error."""
        return self.gain * self.bias_rate

    def spring(self, damping_ratio: float) -> tuple[float, float]:
        """The bias rate β = ω / (2 ζ + h ω), and the gain g = h ω (2 ζ + h ω)."""
        total_damping = 2 * damping_ratio + self.h * self.frequency
        return self.frequency / total_damping, self.h * self.frequency * total_damping

    def joint_spring(self, share: float, is_lock: bool = True) -> tuple[float, float]:
        """The bias rate and the gain of a joint with a share of the usual stiffness.

        An iteration over many stiff rows on one body overshoots unless each gives way, so they get less
        damping too. A limit or a motor that acts is always relaxed, and so needs less than a locked axis.
        """
        damping_ratio = self.joint_damping_ratio
        if is_lock:
            damping_ratio = maximum(damping_ratio, self.lock_damping_ratio)
        bias_rate, gain = self.spring(maximum(damping_ratio * share * share, LIGHT_DAMPING_RATIO))
        return bias_rate, gain * share

    def choose(self, settings: Settings, refinement: int) -> None:
        """Fill in all the fields, for an island whose substeps and iterations `refinement` doubles."""
        self.substeps = substeps_of(settings) << substep_doublings(refinement)
        self.iterations = settings.iterations << iteration_doublings(refinement)
        self.relaxes_always = self.substeps >= 2 * settings.substeps
        self.dt, self.h = settings.dt, single(settings.dt / self.substeps)
        self.inverse_h = 1 / self.h
        self.frequency = base_frequency(settings) * (1 << substep_doublings(refinement))
        self._choose_for_contacts(settings)
        self._choose_for_friction(settings.warm_start | (iteration_doublings(refinement) > 0))
        self._choose_for_joints(settings)

    def _choose_for_contacts(self, settings: Settings) -> None:
        """Choose the springs of contacts.

        Without `warm_start` the force of each damper is lost between steps, so contacts then get little
        damping.
        """
        stateless_ratio = select(self.relaxes_always, 1.0, LIGHT_DAMPING_RATIO)
        self.bias_rate, self.gain = self.spring(select(settings.warm_start, DAMPING_RATIO, stateless_ratio))
        self.mass_scale = mass_scale_of(self.gain)
        self.max_push_speed = settings.max_push_speed
        self.max_load = self.stiffness * MAX_LOAD_DEPTH
        self.converged_share = select(settings.warm_start, 0.0, CONVERGED_SHARE)

    def _choose_for_friction(self, converges: bool) -> None:
        """Choose how friction is solved.

        Friction `converges` if it is carried over or gets further iterations. It then applies its whole
        correction, and needs no bias against slip.
        """
        fading = minimum(SUBSTEPS / single(self.substeps), 1.0)
        self.slip_bias_rate = select(converges, 0.0, SLIP_BIAS / self.h * fading * fading)
        self.friction_step = select(converges, 1.0, FRICTION_STEP)
        self.face_friction_step = select(converges, 1.0, FACE_FRICTION_STEP)

    def _choose_for_joints(self, settings: Settings) -> None:
        """Choose the damping ratios of joints.

        Damping keeps a loaded joint from fluttering, but it lowers the bias rate. A joint that swings drifts
        by v² h / 2 r in each substep, which the bias must undo. So ζ may grow in proportion to ω / h, from
        what it is at the default step.
        """
        fineness = self.frequency * self.inverse_h * ((DT / SUBSTEPS) ** 2 / STIFFNESS)
        self.joint_damping_ratio = minimum(LIGHT_DAMPING_RATIO * fineness, MAX_JOINT_DAMPING_RATIO)
        self.lock_damping_ratio = select(settings.warm_start, 1.0, 0.0)  # A carried force needs over ½.
