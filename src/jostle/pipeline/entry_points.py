"""The kernels that are compiled on their own, each with all that it calls."""

from collections.abc import Callable
from typing import Any

from jostle.collision.queries.character import move_character
from jostle.collision.queries.rays import cast_ray_all, cast_rays
from jostle.collision.queries.rendering import draw
from jostle.collision.queries.shapes import closest_points, query_box, query_shape
from jostle.geometry.bvh.building import build_single
from jostle.geometry.cooking.hulls import plan_hull, write_hull
from jostle.native import Kernel
from jostle.native.runtime.threads import work
from jostle.pipeline.driver import lazy_kernels
from jostle.pipeline.loop import run_stages
from jostle.pipeline.physics import Physics
from jostle.pipeline.sleep.waking import locate_edits, wake_around_edit
from jostle.shapes.polygons import measure
from jostle.shapes.quickhull.building import build_hull
from jostle.state.storage.step_buffer import pack, scan_dirty, unpack

# The test suite fails if it sees a kernel run that is neither here nor in the driver's `lazy_kernels`.
CALLED_FROM_PYTHON: tuple[Callable[..., Any], ...] = (
    *(run_stages, work, build_single),
    *(build_hull, measure, plan_hull, write_hull),
    *(locate_edits, wake_around_edit),
    *(scan_dirty, pack, unpack),
    *(cast_rays, cast_ray_all, closest_points, query_shape, query_box, draw, move_character),
)


def entry_kernels() -> dict[str, Kernel]:
    """All that `jostle compile` builds, by name."""
    kernels = [kernel for _, kernel in lazy_kernels(Physics())] + list(map(Kernel.of, CALLED_FROM_PYTHON))
    return {kernel.name: kernel for kernel in kernels}
