"""What is known of each contact, body and island while their loads are estimated."""

from jostle.constants import MAX_DOUBLINGS
from jostle.native import Record, kernel

# The marks of a contact.
A_CARRIES, B_CARRIES = 1, 2  # That body carries the other's weight.
TOUCHES = 4  # It touches, or will within the step.
IS_STEEP = 8  # It is pressed, and could not carry a weight without sliding.
IS_BUSY = 16  # It is far from rest. So is its island then.
IS_DEEP = 32  # Two dynamic bodies are far inside each other.
IN_CROWD = 64  # Both are so deep in others too that they are moved apart, and not pushed.
IS_FACE = 128  # It has more than two points.
BASE_SHIFT = 8  # The two bits from here on are for `base_points_of`.
FIRM_BASE = 3  # A body that rests on so many points cannot tip.

# A further mark of an island, and the only one of a joint.
IS_WEDGED = 1  # It stands by friction that is neither guessed nor carried over, as an arch does.

ITERATION_SHIFT = 3


def base_points_of(marks: int) -> int:
    """On how many points of a contact the carried body rests without sliding, up to `FIRM_BASE`."""
    return marks >> BASE_SHIFT


def refinement_of(substep_doublings: int, iteration_doublings: int) -> int:
    """An island's *refinement* says how often its substeps and its iterations are doubled, in one number."""
    return substep_doublings | iteration_doublings << ITERATION_SHIFT


def substep_doublings(refinement: int) -> int:
    return refinement & (1 << ITERATION_SHIFT) - 1


def iteration_doublings(refinement: int) -> int:
    return refinement >> ITERATION_SHIFT


@kernel
def doublings_for(demand: float, work: int, max_work: int) -> int:
    """How often to double the substeps. Each time the springs get four times as stiff, at twice the work."""
    count = 0
    while count < MAX_DOUBLINGS and demand > 1 << 2 * count and work << count + 1 <= max_work:
        count += 1
    return count


class BodyLoad(Record):
    """What a moving body bears.

    An *assembly* is a set of bodies that joints tie together, and an *island* one that joints or contacts do.
    The record of the lowest slot in such a set is its *root*, and also holds what is known of the whole set.
    """

    force: float  # N; its own weight and all that it carries
    sag: float  # m by which the springs that it carries give together, along the worst path
    carriers: int  # the constraints among which its load is shared
    first_support: int  # 1 + the first edge by which it carries another body, or 0
    first_end: int  # 1 + the first end of its joints, or 0
    joints: int  # how many it has
    visitor: int  # 1 + the carrier from which the search reached it, or 0
    thickness: float  # m; known once it has been visited
    size: float  # m; likewise
    applied_force: float  # N with which motors, efforts and users press on it
    assembly: int  # the root of its assembly
    refinement: int  # that of its island

    # At the root of an assembly.
    heaviest: int  # its heaviest body
    base_points: int  # on which it rests without sliding
    assembly_joints: int
    assembly_demand: float  # like `demand`, if it hung by its joints alone
    grounded: int  # one of its bodies that has a joint to the ground, or 0
    is_span: int
    span_doublings: int  # of the substeps, whose stiffness the joints of a span keep

    # At the root of an island.
    work: int  # how many constraints it has
    marks: int
    needs_all_substeps: int  # It takes all that the settings name, however large it is.
    demand: float  # how many times as stiff its springs must be
    thin_demand: float  # the same, but only to keep thin bodies from sinking into each other

    # At the root of a large island, of its bodies that have no joints.
    loose_bodies: int
    locked_bodies: int  # those that cannot move along some axis
    faces: int  # the contacts on which one of them lies flat
    total_thickness: float  # m
    depth: float  # m²/s²; the sum of g · x, where x is from the root
    bottom: float  # the greatest g · x
    gravity: float  # m/s²


class JointLoad(Record):
    """What one joint bears, and how it gives."""

    flutter: float  # the demand that each newton on it makes
    demand: float  # that of the force which it carried over
    force_a: float  # N with which its motors and effort may press a on something
    force_b: float
    bears_moments: bool
    is_busy: bool  # It needs all the substeps that the settings name.


class SupportLink(Record, padding=4):
    """An item in a body's list of the constraints by which it carries others."""

    carried: int  # the slot
    next: int  # 1 + the next edge, or 0
