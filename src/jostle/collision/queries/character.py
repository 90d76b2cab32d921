"""Plans one step of a kinematic character controller.

The character first backs out of what has come too close. It then walks or moves through the air by collide
and slide (see `sliding_capsule`), pushes the dynamic bodies in its way, and is carried by its ground. A plan
changes no state: `character_calls` carries it out.
"""

from jostle.collision.queries.character_forces import (
    CharacterPlan,
    push_bodies,
    take_knocks,
    weigh_on,
)
from jostle.collision.queries.records import NO_ROW, QueryHit
from jostle.collision.queries.sliding_capsule import (
    SLIDE_FALLING,
    SLIDE_FREE,
    SLIDE_WALKING,
)
from jostle.collision.queries.surroundings import STEP_END, capsule_bounds
from jostle.constants import (
    DEPENETRATION_ITERATIONS,
    DEPENETRATION_ROUNDS,
    FAR,
    GOLDEN_ANGLE,
    MIN_LEDGE_UPWARD,
    SKIN_TOLERANCE,
    SKIN_TOUCH_RANGE,
    SLIDE_PARALLEL_SINE,
)
from jostle.geometry.convex.shape import Transform
from jostle.math import ZERO, Quat, Vec3, dot, sin_cos
from jostle.native import clamp, copy_record, double, kernel, maximum, minimum, reciprocal, select
from jostle.state.edit.characters import is_assigned, kick_of, unkicked_velocity
from jostle.state.schema.body import DYNAMIC, LINEAR_LOCK_BITS
from jostle.state.schema.character import AIRBORNE, SKIDDING, WALKING, CharacterState, find_character


def _free_axes(lock: int) -> Vec3:
    return Vec3(*(select(lock & bit != 0, 0.0, 1.0) for bit in LINEAR_LOCK_BITS))


@kernel
def _slide_past(plan: CharacterPlan, position: Vec3, motion: Vec3, gap: float, ignored_row: int) -> Vec3:
    """Slides freely, and past the characters that are more than `gap` from where the motion aims."""
    capsule = plan.capsule
    if dot(motion, motion) == 0:
        return position
    # Gathering anew would forget whom it ignores, so this covers every way that the slide may take.
    capsule.near.cover(capsule_bounds(capsule.shape, position).padded(motion.length() + 2 * capsule.skin))
    capsule.ignore_characters(position + motion, double(gap))
    end = capsule.slide(position, motion, SLIDE_FREE, capsule.skin, ignored_row)
    capsule.near.place_characters(capsule.near.moment)
    return end


@kernel
def _way_apart(plan: CharacterPlan) -> Vec3:
    """Returns a step away from the characters that are in its very place, or zero if there are none.

    No direction is better than another then. It goes by their ids, so that many fan out.
    """
    capsule, turns = plan.capsule, 0
    for i in range(capsule.contact_count):
        other = capsule.contacts[i]
        if other.distance < -capsule.radius and find_character(plan.state.characters, other.row) >= 0:
            axes_apart = other.distance + capsule.radius + capsule.near.collision.colliders[other.row].radius
            turns += abs(plan.body(other.row).id - plan.own_body.id) * (axes_apart < capsule.skin)
    (sine, cosine), (first, second) = sin_cos(double(turns * GOLDEN_ANGLE)), capsule.up.tangents()
    return (first * cosine).plus(second, sine) * (2 * capsule.radius * (turns > 0))


@kernel
def _depenetrate(plan: CharacterPlan, position: Vec3) -> Vec3:
    """Backs away from what has come too close. A dynamic body that is not underfoot is left to the solver.

    Out of another character it may push into those that hem it in, who then back away in turn.
    """
    capsule = plan.capsule
    for _ in range(DEPENETRATION_ROUNDS):
        capsule.find_ground(position)
        shift = double(ZERO)
        if capsule.contact_count and capsule.contacts[0].distance < -capsule.radius:
            shift = _way_apart(plan) * capsule.free
        is_in_another = dot(shift, shift) > 0
        for i in range(DEPENETRATION_ITERATIONS * capsule.contact_count if dot(shift, shift) == 0 else 0):
            if i == capsule.contact_count and dot(shift, shift) == 0:
                break
            contact = capsule.contacts[i % capsule.contact_count]
            deficit = capsule.gaps[i % capsule.contact_count] - contact.distance - dot(shift, contact.normal)
            is_firm = plan.body(contact.row).motion != DYNAMIC or contact.row == capsule.ground.row
            normal = double(contact.normal) * capsule.free
            if is_firm and deficit > SKIN_TOLERANCE * capsule.skin / 2 and normal.length() > MIN_LEDGE_UPWARD:
                shift = shift.plus(normal, deficit / dot(normal, normal))
                is_in_another |= (
                    contact.distance < 0 and find_character(plan.state.characters, contact.row) >= 0
                )
        if dot(shift, shift) == 0:
            return position
        position = _slide_past(plan, position, shift, -FAR if is_in_another else FAR, NO_ROW)
    capsule.find_ground(position)
    return position


@kernel
def _follow_ground(plan: CharacterPlan, position: Vec3) -> Vec3:
    """Goes down to ground that has sunk by more than its velocity foretold, as far as gravity would take it.

    Ground that accelerates at a ends the step up to a dt² off its course. Below g, feet stay on it.
    """
    capsule = plan.capsule
    fall = min(dot(plan.gravity, capsule.up), 0.0) * plan.dt * plan.dt
    fall -= (SKIN_TOUCH_RANGE + SKIN_TOLERANCE) * capsule.skin  # It may have hovered so high before.
    below = capsule.slide(position, capsule.up * fall, SLIDE_FALLING, capsule.skin, NO_ROW)
    return below if capsule.ground.exists else position


@kernel
def _ground_displacement(plan: CharacterPlan, ground: QueryHit, position: Vec3) -> Vec3:
    """Returns how far the ground takes the capsule's lower end in the coming step.

    Another character takes it nowhere, because that one is met where it will end the step.
    """
    capsule, body = plan.capsule, plan.body(ground.row)
    velocity = double(body.rotation.rotate(body.surface_velocity)).across(ground.normal) + body.velocity
    is_still = dot(velocity, velocity) + dot(body.angular_velocity, body.angular_velocity) == 0
    if is_still or find_character(plan.state.characters, ground.row) >= 0:
        return double(ZERO)
    arm = plan.arm(ground.row, position.plus(capsule.up, -capsule.shape.half.z))
    rotation = Quat.from_turn(double(body.angular_velocity) * plan.dt)
    return rotation.displacement(arm).plus(velocity, plan.dt) * capsule.free


@kernel
def _leaves_ground(plan: CharacterPlan) -> bool:
    """Says whether the character rises off its ground faster than gravity takes back in a step.

    The velocity of a walk does not count, as each stair would then throw it.
    """
    character, body = plan.character, plan.own_body
    rise = kick_of(character)
    if is_assigned(character, body) or character.gait == AIRBORNE:
        rise += unkicked_velocity(character, body) - plan.carried * (1 / plan.dt)
    rise = rise.plus(plan.gravity, plan.dt) * plan.capsule.free
    return min(dot(rise, plan.capsule.up), dot(rise, plan.capsule.move_normal)) > SLIDE_PARALLEL_SINE


@kernel
def begin_plan(plan: CharacterPlan, character: CharacterState, speed: float) -> None:
    """Gets a character clear of everything, and finds what it stands on. It may go at about `speed`."""
    plan.character, capsule, near = character, plan.capsule, plan.capsule.near
    body = plan.own_body
    capsule.shape.place(body.geometry, body.scale, Transform(ZERO, double(body.rotation).unit().axes()))
    capsule.up, capsule.free, capsule.hit_count = character.up, _free_axes(body.lock), 0
    capsule.slope_sine, capsule.slope_cosine = sin_cos(character.max_slope)
    capsule.air_velocity = select(
        character.gait == AIRBORNE, unkicked_velocity(character, body), double(ZERO)
    )
    near.begin(character)
    # Gathering twice costs more than also gathering what a step up or down may meet.
    climb = capsule.up * (character.step_height * (speed > 0))
    around = capsule_bounds(capsule.shape, body.position).padded(speed * plan.dt + 3 * capsule.skin)
    near.cover(around.swept(climb).swept(-climb))
    plan.position = _depenetrate(plan, body.position)
    if character.gait != AIRBORNE and not capsule.ground.exists:
        plan.position = _follow_ground(plan, plan.position)
    copy_record(plan.ground, capsule.ground)
    plan.carried = (
        _ground_displacement(plan, plan.ground, plan.position) if plan.ground.exists else double(ZERO)
    )
    plan.is_standing = plan.ground.exists and not _leaves_ground(plan)
    capsule.hit_count = plan.push_count = plan.knock_count = 0
    plan.knocked = double(ZERO)


@kernel
def _step_up(plan: CharacterPlan, displacement: Vec3, low: Vec3) -> Vec3:
    """Tries to climb a step by moving up, ahead and down.

    Returns the place that it reaches, if that is on a step and farther than `low`. Otherwise it returns
    `low`.
    """
    capsule, start, up = plan.capsule, plan.position, plan.capsule.up
    feet = dot(start, up) - capsule.shape.half.z - capsule.radius - capsule.skin
    highest = max(dot(plan.ground.point, up), feet) + plan.character.step_height + capsule.skin / 2
    lifted = capsule.slide(start, up * (highest - feet), SLIDE_FALLING, capsule.skin, NO_ROW)
    ahead = capsule.slide(lifted, displacement, SLIDE_WALKING, capsule.skin, NO_ROW)
    if dot(ahead - low, displacement.unit()) < SKIN_TOLERANCE * capsule.skin:
        return low
    drop = up * (dot(start - ahead, up) - displacement.length())
    end = capsule.slide(ahead, drop, SLIDE_FALLING, capsule.skin, NO_ROW)
    if dot(end - low, displacement.unit()) < SKIN_TOLERANCE * capsule.skin or not capsule.find_ground(end):
        return low
    return low if plan.is_light(capsule.ground.row) or dot(capsule.ground.point, up) > highest else end


@kernel
def _walk(plan: CharacterPlan, velocity: Vec3) -> Vec3:
    """Moves along the ground, climbs a step if a wall is in the way, and keeps to the ground going down."""
    capsule, up, displacement = plan.capsule, plan.capsule.up, velocity * plan.dt
    tilted = displacement.plus(up, -dot(displacement, capsule.move_normal) / dot(up, capsule.move_normal))
    first = capsule.hit_count
    low = capsule.slide(plan.position, tilted, SLIDE_WALKING, capsule.skin, NO_ROW)
    stop, is_blocked = capsule.hit_count, False
    for i in range(first, stop):
        hit = capsule.hits[i]
        # What it meets above this height would be in the way after a step up too.
        is_low = dot(hit.point - low, up) + capsule.shape.half.z < plan.character.step_height + capsule.skin
        is_blocked |= is_low and not (capsule.is_walkable(hit.normal) or plan.is_light(hit.row))
    if is_blocked:
        high = _step_up(plan, displacement, low)
        capsule.hit_count = first
        if dot(high - low, displacement) > 0:
            return high
    end = low
    if not capsule.find_ground(low):
        drop = up * -(plan.character.step_height + displacement.length())
        below = capsule.slide(low, drop, SLIDE_FALLING, capsule.skin, NO_ROW)
        end = below if capsule.ground.exists or capsule.find_ground(below) else low
    capsule.hit_count = stop  # What it met while feeling for a step or for the ground is no hit.
    push_bodies(plan, velocity, first)
    return end


@kernel
def _move_in_air(plan: CharacterPlan, velocity: Vec3) -> Vec3:
    """Moves up, sideways and then down.

    While it rises it keeps too far from walls to touch them, so that no ledge cuts a jump short.
    """
    capsule, rise = plan.capsule, dot(velocity, plan.capsule.up) * plan.dt
    upward, sideways = capsule.up * max(rise, 0.0), capsule.horizontal(velocity) * plan.dt
    first = capsule.hit_count
    position = capsule.slide(plan.position, upward, SLIDE_FREE, capsule.skin, NO_ROW)
    gap = capsule.skin * (1 + 2 * SKIN_TOUCH_RANGE * (rise > 0))
    position = capsule.slide(position, sideways, SLIDE_WALKING, gap, NO_ROW)
    push_bodies(plan, velocity, first)
    return capsule.slide(position, capsule.up * min(rise, 0.0), SLIDE_FALLING, capsule.skin, NO_ROW)


def _steered(plan: CharacterPlan, velocity: Vec3, desired: Vec3) -> Vec3:
    """Accelerates toward the desired velocity in the air, but keeps any speed that it already has."""
    horizontal, direction = plan.capsule.horizontal(velocity), desired.unit()
    gain = clamp(desired.length() - dot(horizontal, direction), 0.0, plan.character.air_control * plan.dt)
    steered = horizontal.plus(direction, gain)
    speed = minimum(steered.length(), maximum(horizontal.length(), desired.length()))
    return velocity - horizontal + steered.unit() * speed


@kernel
def _skid(plan: CharacterPlan, velocity: Vec3, desired: Vec3, deceleration: float) -> Vec3:
    """Brings the velocity of a knock-back toward the desired one. The skid ends once it is there."""
    slip, change = velocity - desired, deceleration * plan.dt
    if slip.length() <= change + SLIDE_PARALLEL_SINE:
        return desired
    plan.gait = SKIDDING
    return velocity.plus(slip, -change * reciprocal(slip.length()))


@kernel
def _plan_flight(plan: CharacterPlan, velocity: Vec3, desired: Vec3, is_knocked: bool) -> Vec3:
    """Returns where a character that flies ends the step."""
    capsule, plan.gait = plan.capsule, AIRBORNE
    velocity = _skid(plan, velocity, desired, plan.character.air_control) if is_knocked else desired
    velocity = take_knocks(plan, velocity, False)
    first = capsule.hit_count
    end = capsule.slide(plan.position, velocity * plan.dt, SLIDE_FREE, capsule.skin, NO_ROW)
    push_bodies(plan, velocity, first)
    return end


@kernel
def _plan_fall(plan: CharacterPlan, velocity: Vec3, desired: Vec3) -> Vec3:
    """Returns where a character that starts in the air, or is thrown off its ground, ends the step.

    The velocity of a step is that at its middle. So one that is given for its start gains half as much.
    """
    capsule, character, body = plan.capsule, plan.character, plan.own_body
    is_new = is_assigned(character, body) or (plan.ground.exists and character.gait != AIRBORNE)
    if is_new and not is_assigned(character, body):
        climb = plan.carried * (1 / plan.dt) + kick_of(character) - velocity
        velocity = velocity.plus(capsule.up, dot(climb, capsule.up))
    velocity = _steered(plan, velocity, desired).plus(plan.gravity, plan.dt / 2 if is_new else plan.dt)
    velocity = take_knocks(plan, velocity * (1 / (1 + body.linear_damping * plan.dt)), False)
    end, plan.gait = _move_in_air(plan, velocity), AIRBORNE
    if dot(velocity, capsule.up) > 0 or not capsule.find_ground(end):
        return end
    # It may have landed on a lift, which then carries it up or down.
    rise, plan.gait = capsule.up * dot(_ground_displacement(plan, capsule.ground, end), capsule.up), WALKING
    return capsule.slide(end, rise, SLIDE_FREE, capsule.skin, capsule.ground.row)


@kernel
def _walk_and_ride(plan: CharacterPlan, velocity: Vec3, gap: float) -> tuple[Vec3, bool]:
    """Walks or jumps among the bodies as they stand now, and then goes along with its ground.

    Only a character within `gap` of where that takes it can stop the ride, as the others may ride along.
    Returns where it ends, and whether something held it back.
    """
    capsule, ground = plan.capsule, plan.ground
    if plan.jump > 0:
        end = _move_in_air(plan, velocity.plus(capsule.up, plan.jump).plus(plan.gravity, plan.dt / 2))
        plan.gait = AIRBORNE
    else:
        end = _walk(plan, velocity)
        if capsule.ground.exists:
            ground = capsule.ground
    carried = _ground_displacement(plan, ground, end)
    capsule.near.place_characters(STEP_END)
    arrival = _slide_past(plan, end, carried, gap, ground.row)
    plan.carried = select(plan.jump > 0, double(ZERO), arrival - end)
    return arrival, (arrival - end - carried).length() > SKIN_TOLERANCE * capsule.skin


@kernel
def _plan_walk(plan: CharacterPlan, velocity: Vec3, desired: Vec3, is_knocked: bool) -> Vec3:
    """Returns where a character that starts on the ground ends the step."""
    capsule, ground, body, walk = plan.capsule, plan.ground, plan.own_body, desired
    plan.gait = WALKING
    weigh_on(plan, ground)
    if is_knocked:
        collider = capsule.near.collision.colliders[ground.row]
        friction = ground.friction_with(collider, body.friction, body.friction_combine)
        over_ground = _steered(plan, capsule.horizontal(velocity - plan.carried * (1 / plan.dt)), desired)
        walk = _skid(plan, over_ground, desired, friction * abs(dot(plan.gravity, capsule.up)))
    walk = take_knocks(plan, walk, True)
    hits, pushes = capsule.hit_count, plan.push_count
    capsule.near.ride(plan.carried)
    end, is_held_back = _walk_and_ride(plan, walk, (1 - 2 * SKIN_TOLERANCE) * capsule.skin)
    if is_held_back:  # It took for granted that it would keep up with the others.
        capsule.hit_count, plan.push_count = hits, pushes
        capsule.find_ground(plan.position)
        end, is_held_back = _walk_and_ride(plan, walk, double(FAR))
    return end


@kernel
def plan_move(plan: CharacterPlan, character: CharacterState, desired: Vec3) -> None:
    """Works out where a character ends the step, and what it does to the bodies that it meets."""
    body, kick = plan.body(character.row), kick_of(character)
    velocity = unkicked_velocity(character, body) + kick
    begin_plan(plan, character, max(desired.length(), velocity.length()) + plan.jump)
    is_knocked = is_assigned(character, body) or character.gait == SKIDDING or dot(kick, kick) > 0
    velocity, desired = velocity * plan.capsule.free, desired * plan.capsule.free
    if plan.is_standing and not plan.flies:
        plan.end = _plan_walk(plan, velocity, plan.capsule.horizontal(desired), is_knocked)
        return
    plan.capsule.near.place_characters(STEP_END)
    if plan.flies:
        plan.end = _plan_flight(plan, velocity, desired, is_knocked)
    else:
        plan.end = _plan_fall(plan, velocity, plan.capsule.horizontal(desired))
    plan.carried, plan.jump = double(ZERO), 0.0
