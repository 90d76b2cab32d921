"""One step of a character: it gets clear, walks or flies, and is carried by what it stands on."""

from typing import Annotated

from jostle.collision.queries.records import NOBODY, QueryHit
from jostle.collision.queries.sliding_capsule import (
    FALLING,
    FREELY,
    GIVE,
    MAX_SLIDES,
    TOUCH,
    WALKING,
    SlidingCapsule,
)
from jostle.geometry.convex.shape import Transform
from jostle.math import ZERO, Point, Quat, Vec3, cross, dot
from jostle.native import (
    Array,
    Double,
    Record,
    clamp,
    copy_record,
    double,
    kernel,
    maximum,
    minimum,
    reciprocal,
)
from jostle.state.schema.body import DYNAMIC, BodyState
from jostle.state.schema.tables import Move

CLEARING_ROUNDS, CLEARING_SWEEPS = 4, 8
LIGHTEST_STEP = 0.5  # of the character's mass; it kicks a lighter loose body rather than step onto it
HEAVIEST_LOAD = 10.0  # of a loose body's mass; with more weight on it, that body would shake


class Shove(Record):
    row: int
    force: Vec3
    torque: Vec3


class CharacterController(Record):
    mover: SlidingCapsule
    row: int
    step_height: Double
    mass: Double
    strength: Double
    air_control: Double
    wish: Point  # m/s
    jump: Double
    only_feel: bool

    position: Point  # where it is once it is clear of everything
    previous_position: Point  # shifted alike, since getting clear is no part of its speed
    velocity: Vec3
    arrival: Move
    ground: QueryHit  # at the start
    shoves: Annotated[Array[Shove], MAX_SLIDES + 1]
    shove_count: int

    def body(self, row: int) -> BodyState:
        return self.mover.nearby.scope.state.bodies[row]

    @property
    def dt(self) -> float:
        return self.mover.nearby.scope.state.settings.dt

    @property
    def gravity(self) -> Vec3:
        return double(self.mover.nearby.scope.state.worlds[self.mover.nearby.world].gravity)

    def is_light(self, row: int) -> bool:
        return (self.body(row).motion == DYNAMIC) & (self.body(row).mass < LIGHTEST_STEP * self.mass)

    def arm(self, row: int, point: Vec3) -> Vec3:
        collider = self.mover.nearby.scope.collision.colliders[row]
        return point - collider.position - collider.center

    def add_shove(self, place: QueryHit, force: Vec3) -> None:
        shove = self.shoves[self.shove_count]
        shove.row = place.row
        shove.force = force
        shove.torque = cross(self.arm(place.row, place.point), force)
        self.shove_count += 1


@kernel
def _get_clear(walker: CharacterController, position: Vec3) -> Vec3:
    """Back away from what has come too close. A loose body that is not underfoot is left to the solver."""
    mover = walker.mover
    for _ in range(CLEARING_ROUNDS):
        mover.stands(position)
        shift = double(ZERO)
        for i in range(CLEARING_SWEEPS * mover.touch_count):
            touch = mover.touches[i % mover.touch_count]
            lack = mover.skin - touch.distance - dot(shift, touch.normal)
            is_firm = walker.body(touch.row).motion != DYNAMIC or touch.row == mover.ground.row
            if is_firm and lack > GIVE * mover.skin / 2:
                shift = shift.plus(touch.normal, lack)
        if dot(shift, shift) == 0:
            return position
        position = mover.slide(position, shift, FREELY, mover.skin, NOBODY)
    mover.stands(position)
    return position


@kernel
def _shove_walls(walker: CharacterController, velocity: Vec3) -> None:
    """Push each loose body that it ran into up to its own speed, as far as its strength goes."""
    for i in range(walker.mover.wall_count):
        wall = walker.mover.walls[i]
        body, way = walker.body(wall.row), -double(wall.normal)
        is_new = body.motion == DYNAMIC
        for j in range(walker.shove_count):
            is_new &= walker.shoves[j].row != wall.row
        if is_new:
            lever = cross(walker.arm(wall.row, wall.point), way)
            turning = body.inertia_root.project(body.rotation.inverse().rotate(lever))
            lag = dot(velocity - body.velocity, way) - dot(body.angular_velocity, lever)
            force = lag * reciprocal(dot(turning, turning, body.inverse_mass) * walker.dt)
            walker.add_shove(wall, way * clamp(force, 0.0, walker.strength))


@kernel
def _carry(walker: CharacterController, ground: QueryHit, position: Vec3) -> Vec3:
    """How far the ground takes the capsule's lower end in the coming step."""
    mover, body = walker.mover, walker.body(ground.row)
    arm = walker.arm(ground.row, position.plus(mover.up, -mover.nearby.shape.half.z))
    belt = double(body.rotation.rotate(body.surface_velocity))
    velocity = belt.plus(ground.normal, -dot(belt, ground.normal)) + body.velocity
    return (
        Quat.from_turn(double(body.angular_velocity) * walker.dt).displacement(arm).plus(velocity, walker.dt)
    )


@kernel
def _step_up(walker: CharacterController, stride: Vec3, low: Vec3) -> Vec3:
    """Go up, ahead and down. Gives that place if it is a step, and is farther than the `low` way got."""
    mover, start, up = walker.mover, walker.position, walker.mover.up
    feet = dot(start, up) - mover.nearby.shape.half.z - mover.radius - mover.skin
    highest = max(dot(walker.ground.point, up), feet) + walker.step_height + mover.skin / 2
    lifted = mover.slide(start, up * (highest - feet), FALLING, mover.skin, NOBODY)
    ahead = mover.slide(lifted, stride, WALKING, mover.skin, NOBODY)
    if dot(ahead - low, stride.unit()) < GIVE * mover.skin:
        return low
    end = mover.slide(ahead, up * (dot(start - ahead, up) - stride.length()), FALLING, mover.skin, NOBODY)
    if dot(end - low, stride.unit()) < GIVE * mover.skin or not mover.stands(end):
        return low
    return low if walker.is_light(mover.ground.row) or dot(mover.ground.point, up) > highest else end


@kernel
def _walk(walker: CharacterController, wish: Vec3) -> Vec3:
    mover, up, stride = walker.mover, walker.mover.up, wish * walker.dt
    tilted = stride.plus(up, -dot(stride, mover.tilt) / dot(up, mover.tilt))
    low = mover.slide(walker.position, tilted, WALKING, mover.skin, NOBODY)
    shoves = walker.shove_count
    _shove_walls(walker, wish)
    is_barred = False
    for i in range(mover.wall_count):
        is_barred |= not walker.is_light(mover.walls[i].row)
    if is_barred:
        high = _step_up(walker, stride, low)
        if dot(high - low, stride) > 0:
            walker.shove_count = shoves
            return high
    if mover.stands(low):
        return low
    below = mover.slide(low, up * -(walker.step_height + stride.length()), FALLING, mover.skin, NOBODY)
    return below if mover.stands(below) else low


@kernel
def _fly(walker: CharacterController, velocity: Vec3) -> Vec3:
    """On its way up it keeps too far from walls to touch them, so that no ledge cuts a jump short."""
    mover, rise = walker.mover, dot(velocity, walker.mover.up) * walker.dt
    position = mover.slide(walker.position, mover.up * max(rise, 0.0), FREELY, mover.skin, NOBODY)
    gap = mover.skin * (1 + 2 * TOUCH * (rise > 0))
    position = mover.slide(position, mover.level(velocity) * walker.dt, WALKING, gap, NOBODY)
    _shove_walls(walker, velocity)
    return mover.slide(position, mover.up * min(rise, 0.0), FALLING, mover.skin, NOBODY)


def _steered(walker: CharacterController, velocity: Vec3, wish: Vec3) -> Vec3:
    """In the air it gains speed toward its wish, but keeps what it has, such as a train's."""
    level, way = walker.mover.level(velocity), wish.unit()
    steered = level.plus(way, clamp(wish.length() - dot(level, way), 0.0, walker.air_control * walker.dt))
    return (
        velocity - level + steered.unit() * minimum(steered.length(), maximum(level.length(), wish.length()))
    )


@kernel
def _from_the_air(walker: CharacterController, wish: Vec3, gravity: Vec3) -> Vec3:
    mover, last = walker.mover, (walker.position - walker.previous_position) * (1 / walker.dt)
    velocity = _steered(walker, last, wish).plus(gravity, walker.dt)
    end = _fly(walker, velocity)
    if dot(velocity, mover.up) > 0 or not mover.stands(end):
        return end
    rise = mover.up * dot(_carry(walker, mover.ground, end), mover.up)  # it may have landed on a lift
    return mover.slide(end, rise, FREELY, mover.skin, mover.ground.row)


@kernel
def _from_the_ground(walker: CharacterController, wish: Vec3, gravity: Vec3) -> Vec3:
    """It moves among the bodies as they stand now, and then goes along with its ground."""
    mover, ground = walker.mover, walker.ground
    if walker.body(ground.row).motion == DYNAMIC:
        walker.add_shove(ground, gravity * min(walker.mass, HEAVIEST_LOAD * walker.body(ground.row).mass))
    if walker.jump > 0:
        end = _fly(walker, wish.plus(mover.up, walker.jump).plus(gravity, walker.dt / 2))
    else:
        end = _walk(walker, wish)
        if mover.ground.exists:
            ground = mover.ground
    return mover.slide(end, _carry(walker, ground, end), FREELY, mover.skin, ground.row)


@kernel
def move_character(walker: CharacterController) -> None:
    mover, body, arrival = walker.mover, walker.body(walker.row), walker.arrival
    mover.nearby.shape.place(body.geometry, body.scale, Transform(ZERO, double(body.rotation).unit().axes()))
    mover.nearby.clearance, walker.shove_count = 2 * mover.skin, 0
    walker.position = _get_clear(walker, body.position)
    walker.previous_position = body.previous_position + (walker.position - body.position)
    copy_record(walker.ground, mover.ground)
    if walker.only_feel:
        walker.ground.publish(mover.nearby.scope)
        return
    wish, gravity = mover.level(walker.wish), walker.gravity * body.gravity_scale
    end = (
        _from_the_ground(walker, wish, gravity)
        if walker.ground.exists
        else _from_the_air(walker, wish, gravity)
    )
    arrival.row, arrival.steps, arrival.position, arrival.rotation = walker.row, 1, end, body.rotation
    walker.velocity = (end - walker.position) * (1 / walker.dt)
