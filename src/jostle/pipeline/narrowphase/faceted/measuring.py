"""Step 2: how the two shapes of each trial lie to each other."""

from dataclasses import dataclass

from jostle.constants import FACE_COSINE, FAR, SHORT_TRAVEL, SLOP
from jostle.geometry.clipping import would_push
from jostle.geometry.faceted import Clouds
from jostle.geometry.flight import arrival_gap
from jostle.geometry.gjk import Separation, weights_in_plane
from jostle.geometry.overlap import NEARLY_INSIDE
from jostle.geometry.portal import Horizon, Portal, find_portal
from jostle.geometry.separation import slop_at
from jostle.native import (
    ZERO,
    Mat3,
    Vec3,
    any_lane,
    cross,
    dot,
    gather,
    integer,
    kernel,
    lane_bits,
    lane_numbers,
    lane_value,
    local,
    maximum,
    minimum,
    negate,
    scatter,
    select,
    sign,
    trailing_zeros,
)
from jostle.pipeline.narrowphase.faceted.bench import TRIALS, Bench
from jostle.pipeline.narrowphase.surfaces import LEVEL, is_held_by

ROUNDING = 1e-6  # of the shapes' size
CERTAIN = 0.25  # of the slop: how much the gap may be in doubt


@dataclass(frozen=True)
class Setting:
    """Of eight trials."""

    trials: int
    meetings: int
    middles: tuple[Vec3, Vec3]
    thickness: float  # of both cores
    radii: float
    slop: float
    rounding: float
    horizon: Horizon  # for the cores


def _setting(bench: Bench, trials: int) -> Setting:
    meetings = gather(bench.trials, trials).meeting
    mover, piece = gather(bench.shapes, TRIALS + meetings), gather(bench.shapes, trials)
    meeting, radii = gather(bench.meetings, meetings), mover.radius + piece.radius
    return Setting(
        trials,
        meetings,
        (mover.middle, piece.middle),
        mover.thickness + piece.thickness,
        radii,
        slop_at(minimum(mover.size, piece.size)),
        ROUNDING * maximum(mover.size, piece.size),
        Horizon(bench.work.margin + meeting.swing + radii, meeting.travel),
    )


def _is_within(corners: Mat3, point: Vec3) -> bool:
    """Whether a point is over a triangle."""
    return weights_in_plane(*(corner - point for corner in corners)).smallest() >= -NEARLY_INSIDE


def _in_own_axes(bench: Bench, shapes: int, directions: Vec3) -> Vec3:
    return gather(bench.shapes, shapes).axes.project(directions)


def _normals(bench: Bench, facets: int) -> Vec3:
    return gather(bench.facets, facets).normal


@kernel
def _find_facets(bench: Bench, first: int, is_near: bool, shapes: int, clouds: Clouds, toward: Vec3) -> Vec3:
    """Fill in the facets from `first` on, for the trials that are near, and give their normals."""
    corners, along, near = clouds.farthest(toward), _in_own_axes(bench, shapes, toward), lane_bits(is_near)
    while near:
        k, near = trailing_zeros(near), near & near - 1
        shape, corner, direction = lane_value((shapes, corners, along), k)
        bench.facets[first + k].find(bench.shapes, shape, corner, direction)
    return select(is_near, _normals(bench, first + lane_numbers()), ZERO)


@kernel
def _along(a: Clouds, b: Clouds, axis: Vec3, radii: float) -> Separation:
    point = a.support(axis)
    gap = dot(b.support(-axis) - point, axis) - radii
    return Separation(axis, select(dot(axis, axis) > 0, gap, -FAR), point)


def _toward_piece(bench: Bench, setting: Setting, normal: Vec3) -> Vec3:
    """Along a face of the piece. A triangle is faced from the side of the mover's middle."""
    side = sign(dot(normal, setting.middles[1] - setting.middles[0]))
    return normal * select(gather(bench.shapes, setting.trials).is_triangle != 0, side, -1.0)


def _is_held(bench: Bench, setting: Setting, face: Separation, found: Separation) -> bool:
    mover, piece = gather(bench.shapes, TRIALS + setting.meetings), gather(bench.shapes, setting.trials)
    is_over = (piece.is_triangle != 0) & _is_within(piece.corners, face.point)
    return is_over & is_held_by(face, found, mover.size)


def _is_as_good(bench: Bench, setting: Setting, face: Separation, found: Separation) -> bool:
    travel = gather(bench.meetings, setting.meetings).travel_at(found.point)
    return (face.gap >= found.gap - setting.slop) & negate(would_push(face.normal, found, travel))


def _may_close(bench: Bench, setting: Setting, found: Separation) -> bool:
    """Whether a gap is open, but the bodies are fast enough for the general path to follow them across it."""
    meeting = gather(bench.meetings, setting.meetings)
    is_in_reach = (found.gap > arrival_gap(meeting.swing)) & (found.gap <= meeting.closing(found.normal))
    return is_in_reach & (meeting.travel.length() + meeting.swing > SHORT_TRAVEL)


def _foresee(
    bench: Bench, setting: Setting, a: Clouds, b: Clouds, portal: Portal, found: Separation
) -> tuple[bool, bool]:
    """Whether such a pair can be dropped, and whether it can be taken as it lies at the start.

    A near miss stays as a guard against a change of course, and a hit must land on the face that it is over.
    """
    meeting, normal, margin = gather(bench.meetings, setting.meetings), found.normal, bench.work.margin
    # To first order a point x advances x · (normal × turn), so the gap is least at the start or the end.
    own, others = normal + cross(normal, meeting.turn), normal + cross(normal, meeting.target_turn)
    gap = dot(b.support(-others), others) - dot(a.support(own), own) - dot(meeting.travel_at_origin, normal)
    bend = meeting.swing * (meeting.turn.length() + meeting.target_turn.length()) / 2
    is_missed = gap - setting.radii - bend > arrival_gap(meeting.swing)

    travel, is_calm = meeting.travel_at(found.point), meeting.swing < margin
    drift, is_on_face = dot(travel, normal), abs(dot(portal.area.unit(), normal)) > LEVEL
    lands = is_on_face & _is_within(portal.corners, travel * (found.gap / drift))
    return is_missed & negate(is_calm & (found.gap < margin)), is_calm & ((drift < found.gap) | lands)


def _limit(bench: Bench, setting: Setting, normal: Vec3) -> float:
    return bench.work.margin + gather(bench.meetings, setting.meetings).closing(normal)


def _note(bench: Bench, setting: Setting, found: Separation, is_near: bool, is_doubtful: bool) -> None:
    trial, mover = gather(bench.trials, setting.trials), gather(bench.shapes, TRIALS + setting.meetings)
    is_pierced = -found.gap > maximum(mover.thickness + mover.radius, SHORT_TRAVEL)
    trial.normal, trial.gap, trial.point = found.normal, select(is_near, found.gap, FAR), found.point
    trial.is_doubtful, trial.enough = integer(is_doubtful | is_pierced), found.gap + setting.slop
    trial.limit = maximum(_limit(bench, setting, found.normal), found.gap + SLOP)
    scatter(trial)


@kernel
def measure(bench: Bench, first: int) -> None:
    """Eight trials."""
    setting = _setting(bench, minimum(first + lane_numbers(), bench.trial_count - 1))
    trials, movers, a, b = setting.trials, TRIALS + setting.meetings, local(Clouds), local(Clouds)
    a.fill(bench.shapes, movers)
    b.fill(bench.shapes, trials)
    portal, cores, doubt = find_portal(
        a, b, setting.middles, setting.thickness, setting.horizon, setting.rounding
    )
    found = Separation(cores.normal, cores.gap - setting.radii, cores.point)
    is_near = negate(found.gap > _limit(bench, setting, found.normal))
    is_doubtful, may_close = negate(doubt <= CERTAIN * setting.slop), _may_close(bench, setting, found)
    if any_lane(may_close):
        is_dropped, is_taken = _foresee(bench, setting, a, b, portal, found)
        is_near &= negate(may_close & is_dropped)
        is_doubtful |= may_close & negate(is_taken)

    # The normal of the piece's face, or else of the mover's, replaces the axis if it is as good.
    normal = _find_facets(bench, first, is_near, trials, b, -found.normal)
    face = _along(a, b, _toward_piece(bench, setting, normal), setting.radii)
    is_held = _is_held(bench, setting, face, found)
    found, is_doubtful = select(is_held, face, found), is_doubtful & negate(is_held)
    is_snapped = _is_as_good(bench, setting, face, found)
    axis = select(is_snapped, face.normal, found.normal)
    normal = _find_facets(bench, TRIALS + first, is_near, movers, a, axis)
    is_square = negate(is_snapped) & (dot(normal, axis) > FACE_COSINE)
    if any_lane(is_square):
        face = _along(a, b, normal, setting.radii)
        axis = select(is_square & _is_as_good(bench, setting, face, found), normal, axis)
    _note(bench, setting, Separation(axis, found.gap, found.point), is_near, is_doubtful)
