"""The two geometric tests that `ghosts` is built on.

Both work in lanes, on the leaf pairs in `scratch.tests`.

`snap_to_faces` gives a contact the normal of the target's face where it can. `find_occluded` tests whether a
piece lies under the plane of its primary.
"""

from jostle.constants import (
    FACE_COSINE,
    MAX_MERGE_ANGLE,
    PIERCE_SLOP_DIVISOR,
    SAME_NORMAL_ANGLE,
    SLOP,
    STEEPEST_RAMP,
)
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import TRIANGLE
from jostle.geometry.manifold.faces import Polygon, face_polygon, polygon_contains, supporting_face
from jostle.math import Vec3, dot
from jostle.native import (
    LANES,
    gather,
    kernel,
    local,
    maximum,
    minimum,
    negate,
    scatter,
    select,
    splat,
    where_needed,
)
from jostle.pipeline.narrowphase.clip_contacts import curvature_radius
from jostle.pipeline.narrowphase.pair_frames import PosedPairs, place_pairs, slop_between
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs
from jostle.pipeline.narrowphase.records import (
    FINAL_NORMAL,
    NO_WITNESS,
    NORMAL_REPLACED,
    OCCLUDED,
    LeafContact,
    Narrowphase,
    Scratch,
)


def is_deep(contact: LeafContact, inner_radius: float) -> bool:
    """Says whether the mover is so far in that a neighboring piece may find its way out on the far side."""
    return -2 * contact.gap > inner_radius


def _face_padding(mover: ConvexLanes, change: float, gap: float) -> float:
    """Returns how much to widen a face whose normal a contact adopts. A round mover touches short of it."""
    return curvature_radius(mover) * minimum(change, MAX_MERGE_ANGLE) + abs(gap) + 2 * SLOP


def _add_flags(pairs: LeafPairs, flags: int) -> None:
    stored = pairs.stored()
    stored.flags = pairs.flags | flags
    scatter(stored)


def snap_to_faces(
    pairs: LeafPairs, posed: PosedPairs, a: ConvexLanes, b: ConvexLanes, is_wanted: bool
) -> None:
    """Gives a contact the normal of the target's face, if that is as good an axis or the mover pierces it.

    The shortest way out of one piece may be sideways or right through it, but there other pieces join it. So
    if the line from the mover's middle to its deepest point leads through a face, it leaves by that face.
    """
    axes = posed.b.axes
    polygon = local(Polygon)
    is_wanted = is_wanted & negate(pairs.has(FINAL_NORMAL))
    contact = pairs.contacts()
    normal = axes.project(contact.normal)
    gap = contact.gap
    witness = axes.project(contact.point - posed.a.arm)
    face = supporting_face(b, select(gap < 0, a.middle - witness, -normal).unit())
    deepest = a.support(-face.normal).plus(face.normal, -a.radius)
    depth, height = b.radius - face.height(deepest), face.height(a.middle)
    is_as_good = (
        is_wanted
        & (depth <= maximum(-gap, 0.0) + slop_between(a, b))
        & (dot(face.normal, normal) < -FACE_COSINE)
    )

    def pierces() -> bool:
        face_polygon(b, face, face.normal, a, polygon)
        crossing = deepest.plus(a.middle - deepest, depth / (depth + height))
        return polygon_contains(polygon, face.normal, crossing, slop_between(a, b) / PIERCE_SLOP_DIVISOR)

    is_sunk = is_wanted & negate(is_as_good) & (gap < 0) & (depth > 0) & (height > 0) & (face.count > 2)
    is_pierced = where_needed(is_sunk, pierces, False)
    is_taken = is_as_good | is_pierced
    onto_face = axes.apply(face.normal * select(is_pierced, -face.height(witness), 0.0))
    contact.normal = select(is_taken, -axes.apply(face.normal), contact.normal)
    change = (face.normal + normal).length()
    contact.gap, is_turned = select(is_pierced, -depth, gap), is_taken & (change > SAME_NORMAL_ANGLE)
    is_short = is_turned & is_as_good & (curvature_radius(a) > 0)
    contact.face_padding = select(is_short, _face_padding(a, change, gap), 0.0)
    contact.point, contact.start = contact.point + onto_face, contact.start + onto_face
    # Until it lands on a face, the mover is above that plane. So a landing occludes hits that seem earlier.
    order = select(is_pierced, -depth, contact.order)
    contact.order = select(pairs.time > 0, contact.order - select(is_taken, 1.0, 0.0), order)
    scatter(contact)
    flags = select(is_taken, FINAL_NORMAL, 0) | select(is_turned, NORMAL_REPLACED, 0)
    _add_flags(pairs, flags | select(is_pierced, NO_WITNESS, 0))


def _snap_block(work: Narrowphase, scratch: Scratch, first: int, a: ConvexLanes, b: ConvexLanes) -> None:
    posed = place_pairs(work, scratch, scratch.tests, first, a, b)
    snap_to_faces(LeafPairs.of(work, scratch, scratch.tests, first), posed, a, b, splat(True))


@kernel
def snap_listed_to_faces(work: Narrowphase, scratch: Scratch) -> None:
    """Runs `snap_to_faces` on the leaf pairs in `scratch.tests`, which closed forms have measured."""
    a, b = local(ConvexLanes), local(ConvexLanes)
    for first in range(0, len(scratch.tests), LANES):
        _snap_block(work, scratch, first, a, b)
    scratch.tests.resize(0)


def _test_block(work: Narrowphase, scratch: Scratch, first: int, a: ConvexLanes, b: ConvexLanes) -> None:
    """Runs the test of `find_occluded` on one block."""
    posed = place_pairs(work, scratch, scratch.tests, first, a, b)
    pairs, axes = LeafPairs.of(work, scratch, scratch.tests, first), posed.b.axes
    contact = pairs.contacts()
    primary = gather(scratch.contacts, contact.primary)
    own = contact.normal
    gap = contact.gap
    start = contact.start
    is_same_leaf = gather(scratch.leaf_pairs, contact.primary).mover_leaf == pairs.stored().mover_leaf
    normal, witness = axes.project(primary.normal), axes.project(contact.point - posed.a.arm)
    # These are how far under the plane the witness point and the whole piece are, as the step begins.
    sunk = dot(start - primary.start, primary.normal)
    rise = b.extent(-normal) + dot(witness, normal)
    is_under, top = sunk - rise >= -SLOP, dot(primary.point - posed.a.arm, primary.normal) - primary.gap

    def ramp() -> tuple[Vec3, bool]:
        """Returns the normal of the piece's face, and whether the contact should take it, as from a ramp."""
        face = supporting_face(b, -normal)
        toward = -axes.apply(face.normal)
        is_at_foot = (sunk >= -SLOP) & (abs(face.height(witness)) <= 2 * SLOP + maximum(-gap, 0.0))
        is_gentler = dot(toward - own, primary.normal) > 0
        is_sunk_too = is_gentler & (gap < 0) & (sunk >= primary.gap)
        is_cut = (b.kind == TRIANGLE) & (is_sunk_too | is_deep(primary, posed.a.inner_radius))
        is_ramp = is_at_foot & is_gentler & (dot(toward, own) > 0) | is_cut & (face.height(a.middle) > 0)
        return toward, is_ramp & (dot(toward, primary.normal) > STEEPEST_RAMP)

    is_over_plane = where_needed(
        is_under & negate(is_same_leaf), lambda: a.extent(normal) <= top + SLOP, True
    )
    may_rise = negate(is_under) & is_same_leaf & negate(pairs.has(NO_WITNESS))
    toward, is_ramp = where_needed(may_rise, ramp, (own, False))
    change, is_occluded = (toward - own).length(), is_under & is_over_plane
    is_ramp &= change > SAME_NORMAL_ANGLE
    contact.normal, contact.gap = select(is_ramp, (toward, gap * abs(dot(toward, own))), (own, gap))
    contact.face_padding = select(is_ramp, _face_padding(a, change, gap), contact.face_padding)
    contact.start = start.plus(primary.normal, select(is_occluded, -rise, 0.0))
    scatter(contact)
    _add_flags(
        pairs,
        select(is_occluded, OCCLUDED, 0) | select(is_ramp, NORMAL_REPLACED | FINAL_NORMAL | NO_WITNESS, 0),
    )


@kernel
def find_occluded(work: Narrowphase, scratch: Scratch) -> None:
    """Flags the pieces that lie wholly under the planes of their primaries.

    A piece that only touches such a plane rises from it. If its face leads up like a ramp, its contact takes
    the normal of that face. So do all the triangles around a mover that is deep in a mesh, because they would
    otherwise hold its end under the surface.
    """
    a, b = local(ConvexLanes), local(ConvexLanes)
    for first in range(0, len(scratch.tests), LANES):
        _test_block(work, scratch, first, a, b)
