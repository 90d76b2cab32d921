"""What contacts and joints have in common."""

from jostle.constants import LIGHT_DAMPING_RATIO
from jostle.native import Record, maximum, select


class Ends(Record, padding=4):
    """The two bodies of a constraint."""

    motion_a: int
    motion_b: int
    slot_a: int
    slot_b: int
    item: int  # the manifold or the joint; a spare lane repeats another's
    size: int  # how many points; 0 in a spare lane
    share: float  # of the usual stiffness or push-out; less than 1 only on a hub or in a crowd

    def seat(self, a: int, b: int, item: int, size: int, blank: int) -> None:
        """`a` and `b` are slots, or ~slot for a body that cannot be moved, which takes the `blank` motion."""
        self.slot_a, self.motion_a = select(a < 0, (~a, blank), (a, a))
        self.slot_b, self.motion_b = select(b < 0, (~b, blank), (b, b))
        self.item, self.size, self.share = item, size, 1.0


class Softness(Record):
    """A hard constraint as a stiff, damped spring, stepped implicitly."""

    substeps: int
    iterations: int
    calm_share: float
    relaxes_always: bool  # The slow modes of an island with great loads are damped by nothing else.
    h: float  # s in a substep
    inverse_h: float
    rate: float  # 1/s; error × rate is the speed that undoes it
    gain: float  # the impulse that answers a unit of speed, in masses of the row
    scale: float  # gain / (1 + gain): the share of the rigid impulse that is applied
    leak: float  # 1 − scale
    frequency: float  # rad/s
    joint_damping_ratio: float
    lock_damping_ratio: float  # the least for a locked axis
    max_push_speed: float
    max_load: float  # m/s a substep; depth beyond what would carry this is an overlap
    grip: float  # 1/s at which slip is taken back
    friction_step: float  # the share of its answer that friction applies
    face_friction_step: float

    @property
    def stiffness(self) -> float:
        """1/s; mass × stiffness × error is the impulse of a substep at rest."""
        return self.gain * self.rate

    def spring(self, damping_ratio: float) -> tuple[float, float]:
        """The rate and the gain: ω / (2 ζ + h ω), and h ω (2 ζ + h ω)."""
        lead = 2 * damping_ratio + self.h * self.frequency
        return self.frequency / lead, self.h * self.frequency * lead

    def of_joint(self, share: float, is_lock: bool = True) -> tuple[float, float]:
        """Likewise for a joint with a share of the usual stiffness.

        A sweep over many stiff rows on one body overshoots unless each gives way, so they get less damping.
        A limit or a motor that acts is always relaxed, and so needs less of it than a locked axis.
        """
        damping_ratio = (
            maximum(self.joint_damping_ratio, self.lock_damping_ratio)
            if is_lock
            else self.joint_damping_ratio
        )
        rate, gain = self.spring(maximum(damping_ratio * share * share, LIGHT_DAMPING_RATIO))
        return rate, gain * share
