"""Runs the stages one after another in native code, so that a small step costs one call from Python."""

from jostle.native import clock, kernel
from jostle.pipeline.physics import STAGES, Physics

STAGE_COUNT = len(STAGES)
PAUSED, JOINTS_BROKE = -3, -4
PATIENCE = 50_000_000  # ns before Python gets a turn, to notice Ctrl-C


@kernel
def run_stages(physics: Physics) -> int:
    """Run the stages from `stage` up to `stop_stage`, and then from the first while there are `steps_left`.

    If it stops early, those fields are left so that another call takes it up again.
    """
    began = clock(physics.thread_pool.pool)
    before = began
    while physics.steps_left:
        for stage in range(physics.stage, physics.stop_stage):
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
        physics.stage, physics.steps_left = 0, physics.steps_left - 1
    return JOINTS_BROKE if physics.exporter.has_broken_joints else 0
