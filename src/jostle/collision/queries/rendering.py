"""Pictures from rays: a sun with soft shadows, and a sky whose light is dimmed in corners.

Colors are squared on the way in and rooted on the way out, which is close to a screen's gamma.
"""

from math import inf, tau

from jostle.collision.queries.rays import trace
from jostle.collision.queries.records import QueryFilter, QueryHit
from jostle.constants import FAR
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

ZENITH, HORIZON = Vec3(0.3, 0.47, 0.8), Vec3(0.8, 0.85, 0.92)
SUNLIGHT, SKYLIGHT, BOUNCED = Vec3(0.92, 0.85, 0.72), Vec3(0.5, 0.56, 0.68), Vec3(0.42, 0.39, 0.35)
SUN_WIDTH = 0.04  # rad from its center to its rim
GLOSS = 0.12
CHECKER = 0.07  # by how much a plane's squares differ from its color
# In distances from the eye to the target:
OCCLUSION_RANGE, HAZE_RANGE, LIFT = 0.2, 8.0, 1e-5
# Steps of these sizes fill a unit square evenly, for any number of samples.
STRIDES = (0.7548777, 0.5698403), (0.618034, 0.4142136), (0.7320508, 0.381966)


class Camera(Record):
    scope: Ref[QueryFilter]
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
        """Through a place in pixels from the top left corner."""
        local_way = Vec3(double(x) - self.width * 0.5, double(y) - self.height * 0.5, self.focal_length)
        return Ray(self.eye, self.axes.apply(local_way).unit())

    @property
    def sun(self) -> Vec3:
        east, north = self.up.tangents()
        return (self.up * 0.75).plus(east, -0.55).plus(north, -0.4).unit()

    def sky(self, direction: Vec3) -> Vec3:
        height = clamp(dot(single(direction), self.up), 0.0, 1.0)
        return HORIZON.plus(ZENITH - HORIZON, height * 1.4 / (height + 0.4))


def _fraction(value: float) -> float:
    return value - floor(value)  # type: ignore[no-any-return]


def _in_square(use: int, sample: int, x: int, y: int) -> tuple[float, float]:
    """Each pixel shifts the same even pattern, by amounts in which neighbors differ most."""
    shifts = _fraction(x * 0.7548777 + y * 0.5698403), _fraction(x * 0.5698403 - y * 0.7548777)
    first, second = (
        _fraction(sample * step + shift) for step, shift in zip(STRIDES[use], shifts, strict=True)
    )
    return first, second


def _around(axis: Vec3, width: float, square: tuple[float, float]) -> Vec3:
    """A point of a disk, lifted onto the unit sphere. At a width of 1, that weighs by the cosine."""
    (sine, cosine), radius = sin_cos(square[1] * tau), sqrt(square[0]) * width
    first, second = axis.tangents()
    return (axis * sqrt(1 - radius * radius)).plus(first, radius * cosine).plus(second, radius * sine)  # type: ignore[no-any-return]


@kernel
def _free_share(camera: Camera, origin: Vec3, direction: Vec3, limit: float) -> float:
    find = local(QueryHit)
    find.begin(limit)
    trace(camera.scope, camera.world, Ray(origin, double(direction)), find)
    return single(find.distance / limit)


@kernel
def _albedo(camera: Camera, find: QueryHit) -> Vec3:
    body, color = camera.scope.collision.colliders[find.row], camera.palette[find.row]
    if body.kind == BOX and body.geometry.is_ground:
        on_plane = body.axes.project(find.point - body.position) * (1 / camera.square)
        is_odd = _fraction((floor(on_plane.x) + floor(on_plane.y)) * 0.5) > 0
        fading = single(find.distance / (3 * camera.distance))
        color = color * (1 + (0.5 - is_odd) * CHECKER / (1 + fading * fading))
    return color * color


@kernel
def _shade(camera: Camera, ray: Ray, find: QueryHit, sample: int, x: int, y: int) -> Vec3:
    if not find.exists:
        return camera.sky(ray.direction)
    normal, sun, lit, open_share = find.normal, camera.sun, max(dot(find.normal, camera.sun), 0.0), 1.0
    if camera.samples:
        origin = find.point.plus(normal, LIFT * (camera.distance + find.distance))
        to_sun = _around(sun, SUN_WIDTH, _in_square(1, sample, x, y))
        if lit > 0 and _free_share(camera, origin, to_sun, double(FAR)) < 1:
            lit = 0.0
        to_sky = _around(normal, 1.0, _in_square(2, sample, x, y))
        open_share = 0.2 + 0.8 * _free_share(camera, origin, to_sky, OCCLUSION_RANGE * camera.distance)
    ambient = BOUNCED.plus(SKYLIGHT - BOUNCED, 0.5 + 0.5 * dot(normal, camera.up))
    glint = max(dot(normal, (sun - single(ray.direction)).unit()), 0.0)
    for _ in range(6):
        glint *= glint
    color = (_albedo(camera, find) * (ambient * open_share).plus(SUNLIGHT, lit)).plus(
        SUNLIGHT, GLOSS * glint * lit
    )
    haze = single(find.distance / (HAZE_RANGE * camera.distance))
    return color.plus(HORIZON - color, 1 - 1 / (1 + haze * haze))


@kernel
def _draw_rows(camera: Camera, start: int, stop: int) -> None:
    find = local(QueryHit)
    for pixel in range(start * camera.width, stop * camera.width):
        x, y, total = pixel % camera.width, pixel // camera.width, ZERO
        for sample in range(max(camera.samples, 1)):  # the first goes through the pixel's center
            ray = camera.ray(
                x + _fraction(0.5 + sample * STRIDES[0][0]), y + _fraction(0.5 + sample * STRIDES[0][1])
            )
            find.begin(inf)
            trace(camera.scope, camera.world, ray, find)
            total += clamp(_shade(camera, ray, find, sample, x, y), ZERO, ZERO.padded(1.0))
            if sample == 0:
                find.publish(camera.scope)
                camera.depth[pixel] = find.distance * dot(ray.direction, camera.axes.z)
                camera.body[pixel] = find.body
        mean = total * (1 / max(camera.samples, 1))
        camera.color[pixel] = Vec3(sqrt(mean.x), sqrt(mean.y), sqrt(mean.z))


@kernel
def draw(camera: Camera) -> None:
    parallel(camera.thread_pool, _draw_rows, camera, camera.height, 4)
