"""Contact points that share a normal, and the choice of a few that stand for them all.

The choice has no branches, so it serves one patch in float64 or eight in lanes. There, a patch with fewer
points repeats its last.
"""

from typing import Annotated

from jostle.constants import FAR, MAX_FACE_CORNERS, SLOP
from jostle.native import (
    Array,
    Double,
    Point,
    Record,
    Vec3,
    any_lane,
    cross,
    dot,
    double,
    forget_loads,
    integer,
    kernel,
    local,
    maximum,
    minimum,
    select,
)

# A full patch keeps its whole outline, or the points chosen would depend on the order in which they came.
KEPT_WHEN_FULL = MAX_FACE_CORNERS + 16
CAPACITY = 2 * KEPT_WHEN_FULL
LEAN = 0.01  # how much points to one side are favored, so that neither rounding nor order decides a tie
FLAT = 10 * SLOP  # m; touching points that differ less in depth are chosen by place alone
EDGE_SLOPE = 0.1  # of a face's steepest slope: along an edge that slopes less, the face rests on that edge


class Spot(Record):
    point: Vec3  # midway between the surfaces
    gap: float


class FineSpot(Spot):
    point: Point
    gap: Double


Sample = tuple[Vec3, float]  # what a spot holds


def read(spot: Spot) -> Sample:
    return spot.point, spot.gap


def write(spot: Spot, sample: Sample) -> None:
    spot.point, spot.gap = sample


def _squared_distance(spot: Spot, first: Sample, normal: Vec3) -> float:
    """As seen along the normal."""
    across = cross(spot.point - first[0], normal)
    return dot(across, across)


def _urgency(spot: Spot, first: Sample, is_uneven: bool) -> float:
    """A factor on a point's distance from the chosen ones, which makes it the inverse of a slope."""
    rise = maximum(spot.gap - maximum(first[1], 0.0), 0.0)
    return select(is_uneven, SLOP / (rise + SLOP), 1.0)


def _favor(spot: Spot, first: Sample, aside: Vec3) -> float:
    away = spot.point - first[0]
    along = dot(away, aside)
    return 1 + LEAN * along * abs(along) / (dot(away, away) + SLOP * SLOP)


@kernel
def _first(spots: Array[Spot], count: int, aside: Vec3) -> Sample:
    """The deepest point. On a face that lies flat, an outermost one, which stays the same as it sways."""
    lowest = highest = spots[0].gap
    for i in range(1, count):
        lowest, highest = minimum(lowest, spots[i].gap), maximum(highest, spots[i].gap)
    weight, slant = select((highest > 0) | (highest - lowest > FLAT), 1.0, 0.0), aside * 1e-6
    chosen = read(spots[0])
    best = dot(chosen[0], slant, chosen[1] * weight)
    for i in range(1, count):
        score = dot(spots[i].point, slant, spots[i].gap * weight)
        chosen, best = select(score < best, read(spots[i]), chosen), minimum(score, best)
    return chosen


@kernel
def _second(
    spots: Array[Spot], count: int, first: Sample, normal: Vec3, aside: Vec3, is_uneven: bool
) -> tuple[Sample, bool]:
    """The farthest from the first; or if the face rests on an edge, its other end. False if all coincide."""
    steepest = best = first[1] * 0.0  # the slope is squared
    for i in range(count):
        rise = spots[i].gap - first[1]
        slope = rise * rise / maximum(_squared_distance(spots[i], first, normal), SLOP * SLOP)
        steepest = maximum(select((spots[i].gap > 0) & (rise > SLOP), slope, 0.0), steepest)
    chosen = first
    for i in range(count):
        spot = spots[i]
        rise, squared = spot.gap - first[1], _squared_distance(spot, first, normal)
        is_on_edge = (spot.gap < SLOP) & (rise * rise < EDGE_SLOPE * EDGE_SLOPE * steepest * squared)
        urgency = _urgency(spot, first, is_uneven)
        score = squared * select(is_on_edge, 1e12, 1.0) * urgency * urgency * _favor(spot, first, aside)
        score = select(squared > SLOP * SLOP, score, 0.0)
        chosen, best = select(score > best, read(spot), chosen), maximum(score, best)
    return chosen, best > 0


@kernel
def choose(
    spots: Array[Spot], count: int, normal: Vec3, is_uneven: bool, ring: Array[Spot], most: int
) -> int:
    """Two points far apart, and then always the one that adds the most area. Says how many.

    They form a ring, counter-clockwise about the normal. On an uneven patch, the points are from several
    faces, so an inner one may be the next to touch.
    """
    u, v = normal.tangents()
    aside = u.plus(v, 0.37)  # along no edge that a user is likely to draw
    first = _first(spots, count, aside)
    aside = cross(aside, normal)
    second, is_growing = _second(spots, count, first, normal, aside, is_uneven)
    write(ring[0], first)
    write(ring[1], second)
    kept = 1 + integer(is_growing)
    for size in range(2, min(most, count)):
        if not any_lane(is_growing):
            break
        chosen, after, best = read(ring[size - 1]), kept * 0 + size - 1, first[1] * 0.0
        for edge in range(size):
            tail = ring[edge].point
            outward = cross(ring[edge + 1 if edge + 1 < size else 0].point - tail, normal)
            least = SLOP * outward.length()
            for i in range(count):
                spot = spots[i]
                area = dot(spot.point - tail, outward)
                if any_lane(area > least):
                    score = area * _urgency(spot, first, is_uneven) * _favor(spot, first, aside)
                    is_best = (area > least) & (score > best)
                    # Past a triangle the ring may have dents, and then its own points lie outside some edges.
                    for member in range(size if size > 3 and any_lane(is_best) else 0):
                        is_best &= abs(ring[member].point - spot.point).largest() > 0
                    chosen, after, best = select(is_best, (read(spot), edge, score), (chosen, after, best))
        write(ring[size], chosen)
        for i in range(size, 1, -1):
            later, earlier = read(ring[i]), read(ring[i - 1])
            forget_loads()  # or these become masked stores, which some CPUs are slow at
            write(ring[i], select(i > after + 1, earlier, later))
            write(ring[i - 1], select(i > after + 1, later, earlier))
        is_growing = best > 0
        kept += integer(is_growing)
    return kept


class Ring(Record):
    spots: Annotated[Array[FineSpot], KEPT_WHEN_FULL]


class FinePatch(Record):
    """One patch in float64, with room for any number of points."""

    normal: Point  # from a to b
    limit: Double  # points with a larger gap are left out
    spots: Annotated[Array[FineSpot], CAPACITY]
    count: int
    is_uneven: bool

    def begin(self, normal: Vec3, limit: float) -> None:
        self.normal, self.limit, self.count, self.is_uneven = normal, limit, 0, False

    @kernel
    def add(self, on_a: Vec3, gap: float) -> None:
        """A point of a's surface."""
        if gap <= self.limit:
            if self.count == CAPACITY:
                self._make_room()
            write(self.spots[self.count], (on_a.plus(self.normal, gap * 0.5), gap))
            self.count += 1

    @kernel
    def _make_room(self) -> None:
        """A mesh's vertex comes with each triangle around it, so dropping the repeats is often enough."""
        spots, count = self.spots, 0
        for i in range(self.count):
            j = 0
            while j < count and abs(spots[j].point - spots[i].point).largest() > SLOP / 100:
                j += 1
            write(spots[count], read(spots[i]))
            count += j == count
        self.count = count
        if count > CAPACITY - 16:
            self.reduce(KEPT_WHEN_FULL)

    @kernel
    def lowest(self) -> float:
        lowest = double(FAR)
        for i in range(self.count):
            lowest = min(lowest, self.spots[i].gap)
        return lowest

    @kernel
    def reduce(self, most: int) -> None:
        """Keep at most so many points."""
        if self.count > 1:
            ring = local(Ring).spots
            self.count = choose(self.spots, self.count, self.normal, self.is_uneven, ring, most)  # type: ignore[arg-type]
            for i in range(self.count):
                write(self.spots[i], read(ring[i]))
