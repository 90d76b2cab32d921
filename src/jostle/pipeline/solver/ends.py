"""What contacts and joints have in common."""

from jostle.native import Record, select


class Ends(Record, padding=4):
    """The two bodies of a constraint."""

    motion_a: int
    motion_b: int
    slot_a: int
    slot_b: int
    item: int  # the manifold or the joint; a spare lane repeats another's
    size: int  # how many points; 0 in a spare lane
    share: float  # of the usual push-out that it gets; less than 1 only in a crowd

    def seat(self, a: int, b: int, item: int, size: int, blank: int) -> None:
        """`a` and `b` are slots, or ~slot for a body that cannot be moved, which takes the `blank` motion."""
        self.slot_a, self.motion_a = select(a < 0, (~a, blank), (a, a))
        self.slot_b, self.motion_b = select(b < 0, (~b, blank), (b, b))
        self.item, self.size, self.share = item, size, 1.0


class Softness(Record):
    """A hard constraint as a stiff, damped spring, stepped implicitly."""

    h: float  # s in a substep
    inverse_h: float
    rate: float  # 1/s; error × rate is the speed that undoes it
    gain: float  # the impulse that answers a unit of speed, in masses of the row
    scale: float  # gain / (1 + gain): the share of the rigid impulse that is applied
    leak: float  # 1 − scale
    max_push_speed: float

    @property
    def stiffness(self) -> float:
        """1/s; mass × stiffness × error is the impulse of a substep at rest."""
        return self.gain * self.rate
