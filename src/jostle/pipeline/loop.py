"""Runs the stages one after another in native code, so that a small step costs one call from Python."""

from jostle.native import clock, kernel
from jostle.pipeline.physics import STAGES, Physics

STAGE_COUNT = len(STAGES)
PAUSED, JOINTS_BROKE = -3, -4
PATIENCE = 50_000_000  # ns before Python gets a turn, to notice Ctrl-C


@kernel
def run_stages(physics: Physics, first: int, stop: int, steps: int) -> int:
    """Run a range of stages, and then whole steps until `steps` have been gone through.

    If it stops early, `physics.stage` and `physics.steps_left` tell where to take it up again.
    """
    began = clock(physics.thread_pool.pool)
    before = began
    for done in range(steps):
        physics.steps_left = steps - done
        for stage in range(first, stop):
            physics.stage = stage
            if physics.exporter.has_broken_joints and stage == 0:
                return JOINTS_BROKE
            if before - began > PATIENCE and stage == 0:
                return PAUSED
            status = physics.stages[stage].attempt()
            if status != 0:
                return status
            now = clock(physics.thread_pool.pool)
            physics.nanoseconds[stage], before = now - before, now
        first = 0
    physics.steps_left = 0
    return JOINTS_BROKE if physics.exporter.has_broken_joints else 0
