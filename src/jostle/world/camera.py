"""Sets up a pinhole camera for the ray-casting renderer, and collects its images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.collision.queries.records import QueryFilter
from jostle.collision.queries.rendering import Camera, draw
from jostle.constants import CAMERA_UP_TOLERANCE, MAX_IMAGE_SIDE, MAX_SAMPLES, MIN_RENDER_FOV, MIN_SIZE
from jostle.state.edit import bodies as editing
from jostle.state.storage.store import Store


@dataclass(frozen=True, eq=False)
class Images:
    """What `render` saw, top row first."""

    color: NDArray[np.uint8]
    """(height, width, 3): red, green and blue."""
    depth: NDArray[np.float32]
    """(height, width): m along the view axis at each pixel's center; inf for a miss."""
    body: Ints
    """(height, width): ids; −1 for a miss."""
    intrinsics: Floats
    """3 × 3: takes camera coordinates to (column, row, 1) × depth. Pixel centers are whole numbers."""
    pose: Floats
    """4 × 4: from the camera's axes, which are right, down and forward, to the world's."""


def upward(gravity: Floats) -> Floats:
    """Return the unit vector against gravity, or Z where there is none."""
    return checks.unit_vector("gravity", -gravity) if gravity.any() else np.array([0.0, 0.0, 1.0])


def make_camera(
    eye: Floats,
    target: Floats,
    up: ArrayLike | None,
    gravity: Floats,
    size: tuple[int, int],
    fov: float,
    samples: int,
) -> Camera:
    """Check the arguments of `render`, and work out the camera's axes and focal length."""
    width, height = (
        int(checks.integers(name, side, low=1, high=MAX_IMAGE_SIDE))
        for name, side in zip(("width", "height"), size, strict=True)
    )
    fov = float(checks.within("fov", fov, low=MIN_RENDER_FOV, high=math.pi - MIN_RENDER_FOV))
    samples = int(checks.integers("samples", samples, low=0, high=MAX_SAMPLES))
    if (distance := math.dist(eye, target)) < MIN_SIZE:
        raise ValueError(f"target must differ from eye, but both are {eye.tolist()}")
    top = upward(gravity) if up is None else checks.unit_vector("up", up)
    forward = (target - eye) / distance
    right = np.cross(forward, top)
    if math.hypot(*right) < CAMERA_UP_TOLERANCE:
        if up is not None:
            raise ValueError(f"up must not lie along the line from eye to target, got {top.tolist()}")
        right = np.cross(np.cross(forward, np.eye(3)[np.abs(forward).argmin()]), forward)
    right /= math.hypot(*right)
    return Camera(
        eye=eye,
        axes=[right, np.cross(forward, right), forward],
        focal_length=height / 2 / math.tan(fov / 2),
        distance=distance,
        square=10.0 ** round(math.log10(distance / 10)),
        up=upward(gravity) if gravity.any() else top,
        width=width,
        height=height,
        samples=samples,
    )


def body_colors(store: Store) -> NDArray[np.float32]:
    """Return the color of the body in each row."""
    return np.ascontiguousarray(editing.read(store, np.arange(len(store.bodies)), "color"), np.float32)


def render_images(camera: Camera, scope: QueryFilter, palette: NDArray[np.float32], threads: int) -> Images:
    """Run the renderer into new arrays. The caller holds the store's lock."""
    size = camera.height, camera.width
    color = np.empty((*size, 3), np.float32)
    depth, body = np.empty(size, np.float32), np.empty(size, np.int64)
    camera.query_filter = scope
    camera.thread_pool.set_threads(threads)
    camera.palette.adopt(palette)
    camera.color.adopt(color.reshape(-1, 3))
    camera.depth.adopt(depth.ravel())
    camera.body.adopt(body.ravel())
    draw(camera)
    focal, pose = camera.focal_length, np.eye(4)
    middle = (camera.width - 1) / 2, (camera.height - 1) / 2
    intrinsics = np.array([[focal, 0, middle[0]], [0, focal, middle[1]], [0, 0, 1]])
    pose[:3, :3], pose[:3, 3] = camera._memory["axes"].T, camera._memory["eye"]
    return Images((color * 255 + 0.5).astype(np.uint8), depth, body, intrinsics, pose)
