"""Renders pictures by ray tracing, with a sun that casts soft shadows and a sky with ambient occlusion.

Highlights are Blinn-Phong's. Colors are squared on the way in and rooted on the way out, which is close to a
screen's gamma.
"""

from math import inf, tau

from jostle.collision.queries.rays import trace
from jostle.collision.queries.records import QueryFilter, QueryHit
from jostle.constants import FAR, SHADOW_RAY_OFFSET
from jostle.geometry.convex.ray_casts import Ray
from jostle.geometry.cooking.records import BOX, Axes
from jostle.math import ZERO, Point, Vec3, dot, sin_cos
from jostle.native import (
    Array,
    Double,
    Long,
    Record,
    Ref,
    ThreadPool,
    clamp,
    double,
    floor,
    kernel,
    local,
    parallel,
    single,
    sqrt,
)

ZENITH_COLOR, HORIZON_COLOR = Vec3(0.3, 0.47, 0.8), Vec3(0.8, 0.85, 0.92)
SUNLIGHT, SKYLIGHT, BOUNCED_LIGHT = Vec3(0.92, 0.85, 0.72), Vec3(0.5, 0.56, 0.68), Vec3(0.42, 0.39, 0.35)
SUN_WIDTH = 0.04  # rad from its center to its rim
GLOSS = 0.12  # the brightness of a highlight, relative to the sunlight
CHECKER = 0.07  # by how much a plane's squares differ from its color
# These three are in distances from the eye to the target, so a scene of any scale looks the same.
OCCLUSION_RANGE = 0.2  # Anything nearer than this dims the light of the sky.
HAZE_RANGE = 8.0  # At this distance, haze hides half of a color.
# Steps of these sizes fill a unit square evenly, for any number of samples.
SAMPLE_STRIDES = (0.7548777, 0.5698403), (0.618034, 0.4142136), (0.7320508, 0.381966)


class Camera(Record):
    """The inputs of one picture, and the arrays that it is drawn into."""

    query_filter: Ref[QueryFilter]
    thread_pool: ThreadPool
    world: int
    eye: Point
    axes: Axes  # right, down, forward
    focal_length: Double  # in pixels
    distance: Double  # to the target
    square: Double  # m; of the checker
    up: Vec3  # toward the sky
    width: int
    height: int
    samples: int
    palette: Array[Vec3]  # by row
    color: Array[Vec3]  # by pixel
    depth: Array[float]
    body: Array[Long]

    def ray(self, x: float, y: float) -> Ray:
        """Returns the ray through a place in the picture, given in pixels from its top left corner."""
        direction = Vec3(double(x) - self.width * 0.5, double(y) - self.height * 0.5, self.focal_length)
        return Ray(self.eye, self.axes.apply(direction).unit())

    @property
    def sun(self) -> Vec3:
        east, north = self.up.tangents()
        return (self.up * 0.75).plus(east, -0.55).plus(north, -0.4).unit()

    def sky(self, direction: Vec3) -> Vec3:
        height = clamp(dot(single(direction), self.up), 0.0, 1.0)
        return HORIZON_COLOR.plus(ZENITH_COLOR - HORIZON_COLOR, height * 1.4 / (height + 0.4))


def _fraction(value: float) -> float:
    return value - floor(value)  # type: ignore[no-any-return]


def _sample_square(use: int, sample: int, x: int, y: int) -> tuple[float, float]:
    """Returns a sample of the unit square, from the low-discrepancy sequence for one `use`.

    Each pixel shifts the same sequence, by amounts in which neighboring pixels differ most.
    """
    across, down = SAMPLE_STRIDES[0]
    shifts = _fraction(x * across + y * down), _fraction(x * down - y * across)
    first, second = (
        _fraction(sample * step + shift) for step, shift in zip(SAMPLE_STRIDES[use], shifts, strict=True)
    )
    return first, second


def _sample_cone(axis: Vec3, width: float, square: tuple[float, float]) -> Vec3:
    """Lifts a sample of a disk onto the unit sphere around an axis. A width of 1 weighs by the cosine."""
    (sine, cosine), radius = sin_cos(square[1] * tau), sqrt(square[0]) * width
    first, second = axis.tangents()
    return (axis * sqrt(1 - radius * radius)).plus(first, radius * cosine).plus(second, radius * sine)  # type: ignore[no-any-return]


@kernel
def _unblocked_share(camera: Camera, origin: Vec3, direction: Vec3, limit: float) -> float:
    """Returns the fraction of `limit` that a ray travels before it hits anything."""
    hit = local(QueryHit)
    hit.begin(limit)
    trace(camera.query_filter, camera.world, Ray(origin, double(direction)), hit)
    return single(hit.distance / limit)


@kernel
def _albedo(camera: Camera, hit: QueryHit) -> Vec3:
    """Returns the linear color of the surface at a hit. A plane has a checker that fades with distance."""
    body, color = camera.query_filter.collision.colliders[hit.row], camera.palette[hit.row]
    if body.kind == BOX and body.geometry.is_ground:
        on_plane = body.axes.project(hit.point - body.position) * (1 / camera.square)
        is_odd = _fraction((floor(on_plane.x) + floor(on_plane.y)) * 0.5) > 0
        fading = single(hit.distance / (3 * camera.distance))
        color = color * (1 + (0.5 - is_odd) * CHECKER / (1 + fading * fading))
    return color * color


@kernel
def _shade(camera: Camera, ray: Ray, hit: QueryHit, sample: int, x: int, y: int) -> Vec3:
    """Returns the linear color of one sample of a pixel."""
    if not hit.exists:
        return camera.sky(ray.direction)
    normal = hit.normal
    sun = camera.sun
    lit = max(dot(hit.normal, camera.sun), 0.0)
    sky_share = 1.0
    if camera.samples:
        origin = hit.point.plus(normal, SHADOW_RAY_OFFSET * (camera.distance + hit.distance))
        to_sun = _sample_cone(sun, SUN_WIDTH, _sample_square(1, sample, x, y))
        if lit > 0 and _unblocked_share(camera, origin, to_sun, double(FAR)) < 1:
            lit = 0.0
        to_sky = _sample_cone(normal, 1.0, _sample_square(2, sample, x, y))
        sky_share = 0.2 + 0.8 * _unblocked_share(camera, origin, to_sky, OCCLUSION_RANGE * camera.distance)
    ambient = BOUNCED_LIGHT.plus(SKYLIGHT - BOUNCED_LIGHT, 0.5 + 0.5 * dot(normal, camera.up))
    highlight = max(dot(normal, (sun - single(ray.direction)).unit()), 0.0)
    for _ in range(6):  # Raise it to the 64th power.
        highlight *= highlight
    color = (_albedo(camera, hit) * (ambient * sky_share).plus(SUNLIGHT, lit)).plus(
        SUNLIGHT, GLOSS * highlight * lit
    )
    haze = single(hit.distance / (HAZE_RANGE * camera.distance))
    return color.plus(HORIZON_COLOR - color, 1 - 1 / (1 + haze * haze))


@kernel
def _draw_rows(camera: Camera, start: int, stop: int) -> None:
    """Draws a range of rows. A pixel's depth and body come from its first sample."""
    hit = local(QueryHit)
    for pixel in range(start * camera.width, stop * camera.width):
        x, y, total = pixel % camera.width, pixel // camera.width, ZERO
        for sample in range(max(camera.samples, 1)):  # the first goes through the pixel's center
            ray = camera.ray(
                x + _fraction(0.5 + sample * SAMPLE_STRIDES[0][0]),
                y + _fraction(0.5 + sample * SAMPLE_STRIDES[0][1]),
            )
            hit.begin(inf)
            trace(camera.query_filter, camera.world, ray, hit)
            total += clamp(_shade(camera, ray, hit, sample, x, y), ZERO, ZERO.padded(1.0))
            if sample == 0:
                hit.finish(camera.query_filter)
                camera.depth[pixel] = hit.distance * dot(ray.direction, camera.axes.z)
                camera.body[pixel] = hit.body
        mean = total * (1 / max(camera.samples, 1))
        camera.color[pixel] = Vec3(sqrt(mean.x), sqrt(mean.y), sqrt(mean.z))


@kernel
def draw(camera: Camera) -> None:
    parallel(camera.thread_pool, _draw_rows, camera, camera.height, 4)
