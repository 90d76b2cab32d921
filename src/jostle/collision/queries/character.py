"""One step of a kinematic character controller.

The character first backs out of what has come too close. It then walks or moves through the air by collide
and slide (see `sliding_capsule`), pushes the dynamic bodies in its way, and is carried by its ground.
"""

from typing import Annotated

from jostle.collision.queries.records import NO_ROW, QueryHit
from jostle.collision.queries.sliding_capsule import SLIDE_FALLING, SLIDE_FREE, SLIDE_WALKING, SlidingCapsule
from jostle.constants import (
    DEPENETRATION_ITERATIONS,
    DEPENETRATION_ROUNDS,
    MAX_CHARACTER_LOAD,
    MAX_CHARACTER_SLIDES,
    MIN_STEP_MASS_SHARE,
    SKIN_TOLERANCE,
    SKIN_TOUCH_RANGE,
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


class CharacterPush(Record):
    """A force and a torque that the character applies to a dynamic body in the coming step."""

    row: int
    force: Vec3
    torque: Vec3


class CharacterController(Record):
    """The inputs and results of one character's step."""

    capsule: SlidingCapsule
    row: int
    step_height: Double
    mass: Double
    strength: Double
    air_control: Double
    desired_velocity: Point  # m/s; the desired velocity
    jump: Double  # m/s; the upward speed of a jump, or 0
    only_find_ground: bool  # It only looks for its ground, and does not move.

    position: Point  # where it is once it is clear of everything
    previous_position: Point  # shifted alike, since getting clear is no part of its speed
    velocity: Vec3
    arrival: Move  # the kinematic move that takes its body to the end of the step
    ground: QueryHit  # at the start
    pushes: Annotated[Array[CharacterPush], MAX_CHARACTER_SLIDES + 1]
    push_count: int

    def body(self, row: int) -> BodyState:
        return self.capsule.search.query_filter.state.bodies[row]

    @property
    def dt(self) -> float:
        return self.capsule.search.query_filter.state.settings.dt

    @property
    def gravity(self) -> Vec3:
        return double(self.capsule.search.query_filter.state.worlds[self.capsule.search.world].gravity)

    def is_light(self, row: int) -> bool:
        return (self.body(row).motion == DYNAMIC) & (self.body(row).mass < MIN_STEP_MASS_SHARE * self.mass)

    def arm(self, row: int, point: Vec3) -> Vec3:
        """Returns the vector from a body's center of mass to a point."""
        collider = self.capsule.search.query_filter.collision.colliders[row]
        return point - collider.position - collider.center

    def add_push(self, hit: QueryHit, force: Vec3) -> None:
        push = self.pushes[self.push_count]
        push.row = hit.row
        push.force = force
        push.torque = cross(self.arm(hit.row, hit.point), force)
        self.push_count += 1


@kernel
def _depenetrate(character: CharacterController, position: Vec3) -> Vec3:
    """Backs away from what has come too close. A dynamic body that is not underfoot is left to the solver."""
    capsule = character.capsule
    for _ in range(DEPENETRATION_ROUNDS):
        capsule.find_ground(position)
        shift = double(ZERO)
        for i in range(DEPENETRATION_ITERATIONS * capsule.contact_count):
            contact = capsule.contacts[i % capsule.contact_count]
            deficit = capsule.skin - contact.distance - dot(shift, contact.normal)
            is_firm = character.body(contact.row).motion != DYNAMIC or contact.row == capsule.ground.row
            if is_firm and deficit > SKIN_TOLERANCE * capsule.skin / 2:
                shift = shift.plus(contact.normal, deficit)
        if dot(shift, shift) == 0:
            return position
        position = capsule.slide(position, shift, SLIDE_FREE, capsule.skin, NO_ROW)
    capsule.find_ground(position)
    return position


@kernel
def _push_bodies(character: CharacterController, velocity: Vec3) -> None:
    """Pushes each dynamic body that it ran into up to its own speed, as far as its strength goes."""
    for i in range(character.capsule.wall_count):
        wall = character.capsule.walls[i]
        body, direction = character.body(wall.row), -double(wall.normal)
        is_new = body.motion == DYNAMIC
        for j in range(character.push_count):
            is_new &= character.pushes[j].row != wall.row
        if is_new:
            angular_jacobian = cross(character.arm(wall.row, wall.point), direction)
            turning = body.inertia_root.project(body.rotation.inverse().rotate(angular_jacobian))
            relative_speed = dot(velocity - body.velocity, direction)
            relative_speed -= dot(body.angular_velocity, angular_jacobian)
            force = relative_speed * reciprocal(dot(turning, turning, body.inverse_mass) * character.dt)
            character.add_push(wall, direction * clamp(force, 0.0, character.strength))


@kernel
def _ground_displacement(character: CharacterController, ground: QueryHit, position: Vec3) -> Vec3:
    """Returns how far the ground takes the capsule's lower end in the coming step."""
    capsule, body = character.capsule, character.body(ground.row)
    arm = character.arm(ground.row, position.plus(capsule.up, -capsule.search.shape.half.z))
    surface_velocity = double(body.rotation.rotate(body.surface_velocity))
    velocity = surface_velocity.across(ground.normal) + body.velocity
    rotation = Quat.from_turn(double(body.angular_velocity) * character.dt)
    return rotation.displacement(arm).plus(velocity, character.dt)


@kernel
def _step_up(character: CharacterController, displacement: Vec3, low: Vec3) -> Vec3:
    """Tries to climb a step by moving up, ahead and down.

    Returns the place that it reaches, if that is on a step and farther than `low`. Otherwise it returns
    `low`.
    """
    capsule, start, up = character.capsule, character.position, character.capsule.up
    feet = dot(start, up) - capsule.search.shape.half.z - capsule.radius - capsule.skin
    highest = max(dot(character.ground.point, up), feet) + character.step_height + capsule.skin / 2
    lifted = capsule.slide(start, up * (highest - feet), SLIDE_FALLING, capsule.skin, NO_ROW)
    ahead = capsule.slide(lifted, displacement, SLIDE_WALKING, capsule.skin, NO_ROW)
    if dot(ahead - low, displacement.unit()) < SKIN_TOLERANCE * capsule.skin:
        return low
    drop = up * (dot(start - ahead, up) - displacement.length())
    end = capsule.slide(ahead, drop, SLIDE_FALLING, capsule.skin, NO_ROW)
    if dot(end - low, displacement.unit()) < SKIN_TOLERANCE * capsule.skin or not capsule.find_ground(end):
        return low
    return low if character.is_light(capsule.ground.row) or dot(capsule.ground.point, up) > highest else end


@kernel
def _walk(character: CharacterController, desired: Vec3) -> Vec3:
    """Moves along the ground, climbs a step if a wall is in the way, and keeps to the ground going down."""
    capsule, up, displacement = character.capsule, character.capsule.up, desired * character.dt
    tilted = displacement.plus(up, -dot(displacement, capsule.move_normal) / dot(up, capsule.move_normal))
    low = capsule.slide(character.position, tilted, SLIDE_WALKING, capsule.skin, NO_ROW)
    shoves = character.push_count
    _push_bodies(character, desired)
    is_blocked = False
    for i in range(capsule.wall_count):
        is_blocked |= not character.is_light(capsule.walls[i].row)
    if is_blocked:
        high = _step_up(character, displacement, low)
        if dot(high - low, displacement) > 0:
            character.push_count = shoves
            return high
    if capsule.find_ground(low):
        return low
    drop = up * -(character.step_height + displacement.length())
    below = capsule.slide(low, drop, SLIDE_FALLING, capsule.skin, NO_ROW)
    return below if capsule.find_ground(below) else low


@kernel
def _move_in_air(character: CharacterController, velocity: Vec3) -> Vec3:
    """Moves up, sideways and then down.

    While it rises it keeps too far from walls to touch them, so that no ledge cuts a jump short.
    """
    capsule, rise = character.capsule, dot(velocity, character.capsule.up) * character.dt
    upward, sideways = capsule.up * max(rise, 0.0), capsule.horizontal(velocity) * character.dt
    position = capsule.slide(character.position, upward, SLIDE_FREE, capsule.skin, NO_ROW)
    gap = capsule.skin * (1 + 2 * SKIN_TOUCH_RANGE * (rise > 0))
    position = capsule.slide(position, sideways, SLIDE_WALKING, gap, NO_ROW)
    _push_bodies(character, velocity)
    return capsule.slide(position, capsule.up * min(rise, 0.0), SLIDE_FALLING, capsule.skin, NO_ROW)


def _steered(character: CharacterController, velocity: Vec3, desired: Vec3) -> Vec3:
    """Accelerates toward the desired velocity in the air, but keeps any speed that it already has."""
    horizontal, direction = character.capsule.horizontal(velocity), desired.unit()
    gain = clamp(desired.length() - dot(horizontal, direction), 0.0, character.air_control * character.dt)
    steered = horizontal.plus(direction, gain)
    speed = minimum(steered.length(), maximum(horizontal.length(), desired.length()))
    return velocity - horizontal + steered.unit() * speed


@kernel
def _step_in_air(character: CharacterController, desired: Vec3, gravity: Vec3) -> Vec3:
    """Returns where a character that starts in the air ends the step."""
    capsule, last = character.capsule, (character.position - character.previous_position) * (1 / character.dt)
    velocity = _steered(character, last, desired).plus(gravity, character.dt)
    end = _move_in_air(character, velocity)
    if dot(velocity, capsule.up) > 0 or not capsule.find_ground(end):
        return end
    # It may have landed on a lift, which then carries it up or down.
    rise = capsule.up * dot(_ground_displacement(character, capsule.ground, end), capsule.up)
    return capsule.slide(end, rise, SLIDE_FREE, capsule.skin, capsule.ground.row)


@kernel
def _step_on_ground(character: CharacterController, desired: Vec3, gravity: Vec3) -> Vec3:
    """Returns where a character that starts on the ground ends the step.

    It moves among the bodies as they stand now, and then goes along with its ground.
    """
    capsule, ground = character.capsule, character.ground
    if character.body(ground.row).motion == DYNAMIC:
        load = min(character.mass, MAX_CHARACTER_LOAD * character.body(ground.row).mass)
        character.add_push(ground, gravity * load)
    if character.jump > 0:
        velocity = desired.plus(capsule.up, character.jump).plus(gravity, character.dt / 2)
        end = _move_in_air(character, velocity)
    else:
        end = _walk(character, desired)
        if capsule.ground.exists:
            ground = capsule.ground
    carried = _ground_displacement(character, ground, end)
    return capsule.slide(end, carried, SLIDE_FREE, capsule.skin, ground.row)


@kernel
def move_character(character: CharacterController) -> None:
    """Works out a character's step, and leaves its move, its velocity and its pushes in the record."""
    capsule = character.capsule
    body = character.body(character.row)
    arrival = character.arrival
    pose = Transform(ZERO, double(body.rotation).unit().axes())
    capsule.search.shape.place(body.geometry, body.scale, pose)
    capsule.search.clearance, character.push_count = 2 * capsule.skin, 0
    character.position = _depenetrate(character, body.position)
    character.previous_position = body.previous_position + (character.position - body.position)
    copy_record(character.ground, capsule.ground)
    if character.only_find_ground:
        character.ground.finish(capsule.search.query_filter)
        return
    desired, gravity = capsule.horizontal(character.desired_velocity), character.gravity * body.gravity_scale
    if character.ground.exists:
        end = _step_on_ground(character, desired, gravity)
    else:
        end = _step_in_air(character, desired, gravity)
    arrival.row, arrival.steps, arrival.position, arrival.rotation = character.row, 1, end, body.rotation
    character.velocity = (end - character.position) * (1 / character.dt)
