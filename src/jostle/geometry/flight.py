"""A convex shape on its way through one step, and when it meets another."""

from typing import Annotated

import numpy as np

from jostle.constants import FAR, MAX_ADVANCES, ROCKING_DEPTH, SHORT_TRAVEL, SLOP
from jostle.geometry.baked import CONE, CYLINDER, ROUND
from jostle.geometry.bounds import Bounds
from jostle.geometry.convex import Convex, Transform
from jostle.geometry.gjk import Separation
from jostle.geometry.separation import separate
from jostle.native import (
    IDENTITY,
    Double,
    Point,
    Quat,
    Record,
    Vec3,
    copy_record,
    cross,
    dot,
    double,
    kernel,
    minimum,
    select,
)


class Moment(Record):
    """The moving body at one time, in the frame of the body that it may hit."""

    shape: Convex
    center: Point  # of mass
    velocity: Point  # of that center, relative to the other body's
    spin: Point


def _tumble(shape: Convex, spin: Vec3) -> float:
    """The part of a spin that moves the surface. Round shapes turn in place about Z."""
    is_round = (shape.kind == ROUND) | (shape.kind == CYLINDER) | (shape.kind == CONE)
    return select(is_round, cross(spin, shape.axes.z), spin).length()


def _swing(shape: Convex, center: Vec3, spin: Vec3) -> float:
    """The top speed at which turning about a center moves a surface."""
    return cross(spin, shape.middle - center).length() + _tumble(shape, spin) * shape.spread


def rocking_depth(curve: float, spread: float, turn: float) -> float:
    """How far a straight side sinks into a curve of some radius, if it turns about one fixed point of it."""
    return minimum(curve * turn / 2, spread) * turn


def arrival_gap(swing: float) -> float:
    """The gap at which a shape has arrived, if turning moves its surface so far in a step."""
    return SLOP + minimum(0.05 * swing, SHORT_TRAVEL / 2)


@kernel
def _swing_along(shape: Convex, center: Vec3, spin: Vec3, normal: Vec3) -> float:
    if dot(spin, spin) == 0:
        return double(0.0)
    arm = (shape.middle - center).length() + shape.spread
    return min(_swing(shape, center, spin), cross(spin, normal).length() * arm)


class Flight(Record):
    """Both bodies keep their velocity and spin. The frame moves with the second, which so stands still."""

    start: Moment
    frame_center: Point  # the second body's center of mass
    frame_spin: Point
    duration: Double

    swing: Double  # m/s; the most that turning adds to the speed of the shape's surface in this frame
    top_speed: Double
    time: Double
    now: Moment
    frame_turn: Annotated[Quat, np.float64]  # how the frame has turned since the start

    @kernel
    def begin(self) -> None:
        """Call this once `start`, the frame and the duration are set."""
        start, speed = self.start, self.start.velocity.length()
        self.swing = _swing(start.shape, start.center, start.spin)
        if dot(self.frame_spin, self.frame_spin) > 0:
            arm = (start.shape.middle - self.frame_center).length() + start.shape.spread
            self.swing += self.frame_spin.length() * (arm + (speed + self.swing) * self.duration)
        self.top_speed = speed + self.swing
        self.time, self.frame_turn = 0.0, IDENTITY
        copy_record(self.now, start)

    @kernel
    def seek(self, time: float) -> None:
        if time != self.time:
            self.move_to(time)

    @kernel
    def move_to(self, time: float) -> None:
        start, now, pivot = self.start, self.now, self.frame_center
        self.time, self.frame_turn = time, Quat.from_turn(self.frame_spin * time).unit()
        back = self.frame_turn.inverse()
        now.velocity, now.spin = back.rotate(start.velocity), back.rotate(start.spin)
        now.center = (pivot + back.rotate(start.center - pivot)).plus(now.velocity, time)
        axes = (back * Quat.from_turn(start.spin * time)).unit().axes()
        now.shape.carry(Transform(now.center - axes.apply(start.center), axes), start.shape)

    @kernel
    def region(self) -> Bounds:
        """A box around all that the shape passes through."""
        start, aside = self.start, self.swing * self.duration
        if dot(self.frame_spin, self.frame_spin) == 0:
            aside = min(aside, 2 * (start.shape.middle - start.center).length() + start.shape.spread)
        return start.shape.bounds().swept(start.velocity * self.duration).padded(aside)

    @kernel
    def rocks_on(self, other: Convex) -> bool:
        """Whether the place of contact may roll so far that one point of it is not enough."""
        shape = self.start.shape
        curve = shape.curve + other.curve
        if curve == 0:
            return False
        own = rocking_depth(curve, shape.spread, _tumble(shape, self.start.spin) * self.duration)
        others = rocking_depth(curve, other.spread, _tumble(other, self.frame_spin) * self.duration)
        return max(own, others) > ROCKING_DEPTH

    def velocity_at(self, point: Vec3) -> Vec3:
        """Of a point of the moving body, now."""
        turning = cross(self.now.spin, point - self.now.center)
        return self.now.velocity + turning - cross(self.frame_spin, point - self.frame_center)

    def approach(self, point: Vec3, normal: Vec3) -> float:
        return dot(self.velocity_at(point), normal)

    @kernel
    def closing(self, other: Convex, normal: Vec3) -> float:
        """A bound on how fast the gap along a normal shrinks, from now on."""
        now = self.now
        swing = _swing_along(now.shape, now.center, now.spin, normal)
        swing += _swing_along(other, self.frame_center, self.frame_spin, normal)
        return max(min(dot(now.velocity, normal) + swing, self.top_speed), 0.0)

    @kernel
    def impact(self, other: Convex, found: Separation) -> tuple[float, Separation]:
        """When the shapes first meet, or FAR, and how they lie then. `found` is how they lie at the start.

        Conservative advancement: go on for as long as the gap cannot close, measure it again, and repeat.
        """
        time, tolerance = double(0.0), arrival_gap(self.swing * self.duration)
        for _ in range(MAX_ADVANCES):
            if found.gap <= tolerance:
                break
            rate = self.closing(other, found.normal)
            if found.gap > rate * (self.duration - time):
                return double(FAR), found
            time += (found.gap - tolerance / 2) / rate
            self.seek(time)
            found = separate(self.now.shape, other, self.top_speed * self.duration, tolerance)
        return time, found
