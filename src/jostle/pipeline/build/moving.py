"""Builds all that a step needs of the moving bodies, in one pass over their components."""

from jostle.collision.collider import COLLIDER_LINES, Collider
from jostle.geometry.cooking.records import COMPOUND
from jostle.native import (
    LANES,
    block_from,
    gather,
    gather_block,
    kernel,
    lane_bits,
    prefetch,
    prefetch_block,
    scatter,
    select,
)
from jostle.pipeline.build.bodies import build_body
from jostle.pipeline.build.colliders import finish_block, is_slow, move_surfaces, place
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.bodies import BodyExtent
from jostle.pipeline.data.cache_rules import turning_lever

STEP_LINES = 4  # cache lines at the start of a `BodyState` that hold all that a step reads


def _measure_extent(extent: BodyExtent, collider: Collider, rows: int) -> None:
    extent.center, extent.row, extent.is_locked = (
        collider.position + collider.center,
        rows,
        collider.lock != 0,
    )
    extent.inner_radius, extent.outer_radius = collider.inner_radius, collider.outer_radius
    extent.thickness = 2 * (collider.core.half.smallest() + collider.radius)
    extent.part_radius = select(collider.kind == COMPOUND, collider.max_extent, 0.0)
    extent.turning_lever = turning_lever(collider)
    scatter(extent)


def _build_block(builder: Builder, first: int, stop: int) -> int:
    """Gives a mask of the bodies that are slow."""
    state, dynamics, colliders = builder.state, builder.dynamics, builder.collision.colliders
    rows, later = (gather_block(dynamics.rows, start, stop) for start in (first, first + LANES))
    slots = block_from(first, stop) + 1
    source, body, collider = (
        gather(state.bodies, rows),
        gather(dynamics.bodies, slots),
        gather(colliders, rows),
    )
    prefetch(gather(colliders, later), COLLIDER_LINES)
    build_body(builder, source, body, rows)
    prefetch(gather(state.bodies, later), STEP_LINES)
    prefetch_block(dynamics.bodies, first + 1)
    place(builder, source, body, collider)
    prefetch_block(dynamics.extents, first + 1)
    move_surfaces(builder, rows, source)
    _measure_extent(gather(dynamics.extents, slots), collider, rows)
    return lane_bits(is_slow(builder, body, collider))


@kernel
def build_moving(builder: Builder, start: int, stop: int) -> None:
    """Build the step bodies of a range of the moving rows, and place their colliders."""
    for first in range(start, stop, LANES):
        finish_block(builder, builder.dynamics.rows, first, stop, _build_block(builder, first, stop))
