"""Contact points that share a normal, and the choice of a few that stand for them all."""

from typing import Annotated

from jostle.constants import FAR, MAX_FACE_CORNERS, SLOP
from jostle.native import Array, Double, Point, Record, Vec3, cross, dot, double, kernel, maximum, select

# A full patch keeps its whole outline, or the points chosen would depend on the order in which they came.
KEPT_WHEN_FULL = MAX_FACE_CORNERS + 16
CAPACITY = 2 * KEPT_WHEN_FULL
LEAN = 0.01  # how much points to one side are favored, so that neither rounding nor order decides a tie
FLAT = 10 * SLOP  # m; touching points that differ less in depth are chosen by place alone
EDGE_SLOPE = 0.1  # of a face's steepest slope: along an edge that slopes less, the face rests on that edge


class Patch(Record):
    normal: Point  # from a to b
    limit: Double  # points with a larger gap are left out
    points: Annotated[Array[Point], CAPACITY]  # midway between the surfaces
    gaps: Annotated[Array[Double], CAPACITY]
    count: int
    is_uneven: bool  # the points are from several faces, so an inner one may be the next to touch

    def begin(self, normal: Vec3, limit: float) -> None:
        self.normal, self.limit, self.count, self.is_uneven = normal, limit, 0, False

    def swap(self, i: int, j: int) -> None:
        self.points[i], self.points[j] = self.points[j], self.points[i]
        self.gaps[i], self.gaps[j] = self.gaps[j], self.gaps[i]

    def squared_distance(self, i: int) -> float:
        """From the first point, as seen along the normal."""
        across = cross(self.points[i] - self.points[0], self.normal)
        return dot(across, across)

    def urgency(self, i: int) -> float:
        """A factor on a point's distance from the chosen ones, which makes it the inverse of a slope."""
        rise = maximum(self.gaps[i] - maximum(self.gaps[0], 0.0), 0.0)
        return select(self.is_uneven, SLOP / (rise + SLOP), 1.0)

    def favor(self, i: int, aside: Vec3) -> float:
        away = self.points[i] - self.points[0]
        along = dot(away, aside)
        return 1 + LEAN * along * abs(along) / (dot(away, away) + SLOP * SLOP)

    def aside(self) -> Vec3:
        """A direction across the normal, along no edge that a user is likely to draw."""
        u, v = self.normal.tangents()
        return u.plus(v, 0.37)

    @kernel
    def add(self, on_a: Vec3, gap: float) -> None:
        """A point of a's surface."""
        if gap <= self.limit:
            if self.count == CAPACITY:
                self.reduce(KEPT_WHEN_FULL)
            self.points[self.count], self.gaps[self.count] = on_a.plus(self.normal, gap * 0.5), gap
            self.count += 1

    @kernel
    def lowest(self) -> float:
        lowest = double(FAR)
        for i in range(self.count):
            lowest = min(lowest, self.gaps[i])
        return lowest

    @kernel
    def _first(self) -> int:
        """The deepest point. On a face that lies flat, an outermost one, which stays the same as it sways."""
        lowest, highest = self.lowest(), double(-FAR)
        for i in range(self.count):
            highest = max(highest, self.gaps[i])
        aside = self.aside() * 1e-6
        weight = double(highest > 0 or highest - lowest > FLAT)
        chosen, best = 0, double(FAR)
        for i in range(self.count):
            score = dot(self.points[i], aside, self.gaps[i] * weight)
            if score < best:
                chosen, best = i, score
        return chosen

    @kernel
    def _second(self, aside: Vec3) -> int:
        """The farthest from the first; or if the face rests on an edge, its other end. 0 if all coincide."""
        steepest = double(0.0)  # squared
        for i in range(1, self.count):
            rise = self.gaps[i] - self.gaps[0]
            if self.gaps[i] > 0 and rise > SLOP:
                steepest = max(steepest, rise * rise / max(self.squared_distance(i), SLOP * SLOP))
        chosen, best = 0, double(0.0)
        for i in range(1, self.count):
            rise, score = self.gaps[i] - self.gaps[0], self.squared_distance(i)
            if score > SLOP * SLOP:
                if self.gaps[i] < SLOP and rise * rise < EDGE_SLOPE * EDGE_SLOPE * steepest * score:
                    score *= 1e12
                score *= self.urgency(i) * self.urgency(i) * self.favor(i, aside)
                if score > best:
                    chosen, best = i, score
        return chosen

    @kernel
    def reduce(self, most: int) -> None:
        """Keep at most so many points: two far apart, and then always the one that adds the most area."""
        if self.count < 2:
            return
        self.swap(0, self._first())
        aside = cross(self.aside(), self.normal)  # the first point is outermost along aside() itself
        second = self._second(aside)
        self.swap(min(second, 1), second)
        kept = 1 + min(second, 1)  # they form a ring, counter-clockwise about the normal
        while 1 < kept < min(most, self.count):
            chosen, after, best = 0, 0, double(0.0)
            for edge in range(kept):
                tail = self.points[edge]
                outward = cross(self.points[edge + 1 if edge + 1 < kept else 0] - tail, self.normal)
                for i in range(kept, self.count):
                    area = dot(self.points[i] - tail, outward)
                    if area > 0 and area * area > SLOP * SLOP * dot(outward, outward):
                        score = area * self.urgency(i) * self.favor(i, aside)
                        if score > best:
                            chosen, after, best = i, edge, score
            if chosen == 0:
                break
            self.swap(kept, chosen)
            for i in range(kept, after + 1, -1):
                self.swap(i, i - 1)
            kept += 1
        self.count = kept
