"""Measures how the bodies of robots accelerate in a step, for `Link.acceleration`.

The point r of a body, in its own axes, moves at v + [ω]× R r, where v is the velocity of the body's origin.
That is linear in r, so the change of v and of the matrix [ω]× R gives the acceleration of every link on it.
"""

from jostle.constants import SOLVER_BODY_GRAIN
from jostle.math import ZERO, Mat3, Vec3, cross
from jostle.native import kernel, parallel, single
from jostle.pipeline.export.records import Exporter
from jostle.state.schema.body import BodyState


def _velocity_field(body: BodyState) -> tuple[Vec3, Mat3]:
    """Return v and [ω]× R."""
    gradient = Mat3(*(cross(body.angular_velocity, axis) for axis in body.rotation.axes()))
    return body.velocity - gradient.apply(body.center_of_mass), gradient


def _mean_rate(before: Mat3, after: Mat3, rate: float) -> Mat3:
    return Mat3(*((end - start) * rate + ZERO for start, end in zip(before, after, strict=True)))


@kernel
def _note_velocities(exporter: Exporter, start: int, stop: int) -> None:
    state = exporter.state
    for i in range(start, stop):
        record = state.accelerations[i]
        record.origin, record.gradient = _velocity_field(state.bodies[record.row])


@kernel
def _divide_changes(exporter: Exporter, start: int, stop: int) -> None:
    state, rate = exporter.state, single(1 / exporter.state.settings.dt)
    for i in range(start, stop):
        record = state.accelerations[i]
        origin, gradient = _velocity_field(state.bodies[record.row])
        record.origin = (origin - record.origin) * rate + ZERO
        record.gradient = _mean_rate(record.gradient, gradient, rate)


@kernel
def begin_accelerations(exporter: Exporter) -> None:
    """Keep the velocities with which the step began, in the records that will get the accelerations."""
    count = len(exporter.state.accelerations)
    parallel(exporter.thread_pool, _note_velocities, exporter, count, SOLVER_BODY_GRAIN)


@kernel
def finish_accelerations(exporter: Exporter) -> None:
    """Turn them into accelerations, once the bodies have their new velocities."""
    count = len(exporter.state.accelerations)
    parallel(exporter.thread_pool, _divide_changes, exporter, count, SOLVER_BODY_GRAIN)
