"""The plan of a character's step, and what passes between the character and the dynamic bodies in it.

The solver takes a character's mass to be infinite. So the character itself pushes what it walks into, weighs
on what it stands on, and if it is `pushable`, trades momentum with what is about to hit it.
"""

from typing import Annotated

from jostle.collision.collider import combined
from jostle.collision.queries.piece_search import measure_piece
from jostle.collision.queries.records import QueryHit
from jostle.collision.queries.sliding_capsule import SlidingCapsule
from jostle.collision.queries.surroundings import NearPiece
from jostle.constants import MAX_CHARACTER_HITS, MAX_CHARACTER_LOAD, MIN_STEP_MASS_SHARE, SKIN_TOLERANCE
from jostle.geometry.convex.shape import Convex
from jostle.math import ZERO, Point, Vec3, cross, dot
from jostle.native import Array, Double, Record, Ref, clamp, copy_record, double, kernel, local, reciprocal
from jostle.state.edit.actions import angular_velocity_from, velocity_from
from jostle.state.schema.body import DYNAMIC, BodyState
from jostle.state.schema.character import SKIDDING, CharacterState
from jostle.state.schema.tables import State


class CharacterLoad(Record):
    """A force or an impulse on a dynamic body, with its moment about the center of mass."""

    linear: Point
    angular: Point
    row: int


class CharacterPlan(Record):
    """The inputs and results of one character's step."""

    capsule: SlidingCapsule
    character: Ref[CharacterState]
    flies: bool
    jump: Double  # m/s; the plan clears it if the character cannot take off

    position: Point  # where it starts, once it is clear of everything
    ground: QueryHit  # at the start
    is_standing: bool  # It has ground, and is not rising off it.
    carried: Point  # m by which that ground takes it along
    end: Point
    gait: int
    pushes: Annotated[Array[CharacterLoad], MAX_CHARACTER_HITS + 1]  # forces
    push_count: int
    knocks: Annotated[Array[CharacterLoad], MAX_CHARACTER_HITS]  # impulses
    knock_count: int
    knocked: Point  # m/s that those add to the character's velocity

    @property
    def state(self) -> State:
        return self.capsule.near.state

    def body(self, row: int) -> BodyState:
        return self.state.bodies[row]

    @property
    def own_body(self) -> BodyState:
        return self.body(self.character.row)

    @property
    def dt(self) -> float:
        return self.state.settings.dt

    @property
    def gravity(self) -> Vec3:
        return double(self.state.worlds[self.own_body.world].gravity) * self.own_body.gravity_scale

    def is_light(self, row: int) -> bool:
        body = self.body(row)
        return (body.motion == DYNAMIC) & (body.mass < MIN_STEP_MASS_SHARE * self.own_body.mass)

    def arm(self, row: int, point: Vec3) -> Vec3:
        """Returns the vector from a body's center of mass to a point."""
        collider = self.capsule.near.collision.colliders[row]
        return point - collider.position - collider.center

    def velocity_at(self, hit: QueryHit) -> Vec3:
        """Returns the velocity of a body where it was hit."""
        body = self.body(hit.row)
        return cross(body.angular_velocity, self.arm(hit.row, hit.point)) + body.velocity


def _fill(plan: CharacterPlan, load: CharacterLoad, hit: QueryHit, linear: Vec3) -> None:
    load.row, load.linear, load.angular = hit.row, linear, cross(plan.arm(hit.row, hit.point), linear)


@kernel
def _is_listed(loads: Array[CharacterLoad], count: int, row: int) -> bool:
    is_listed = False
    for i in range(count):
        is_listed |= loads[i].row == row
    return is_listed


@kernel
def _inverse_mass_at(plan: CharacterPlan, hit: QueryHit) -> float:
    """Returns a body's inverse effective mass at a hit, along its normal."""
    body, normal = plan.body(hit.row), double(hit.normal)
    angular_jacobian = cross(plan.arm(hit.row, hit.point), normal)
    turning = dot(angular_jacobian, angular_velocity_from(body, angular_jacobian))
    return dot(normal, velocity_from(body, normal), turning)


@kernel
def weigh_on(plan: CharacterPlan, ground: QueryHit) -> None:
    """Puts the character's weight on its ground, if that is a dynamic body."""
    body = plan.body(ground.row)
    if body.motion == DYNAMIC and body.inverse_mass > 0:
        load = min(plan.own_body.mass, MAX_CHARACTER_LOAD * body.mass)
        _fill(plan, plan.pushes[plan.push_count], ground, plan.gravity * load)
        plan.push_count += 1


@kernel
def push_bodies(plan: CharacterPlan, velocity: Vec3, first: int) -> None:
    """Pushes the dynamic bodies of the hits from `first` on up to its own speed, within its strength."""
    capsule = plan.capsule
    for i in range(first, capsule.hit_count):
        hit = capsule.hits[i]
        is_wall = plan.flies or not capsule.is_walkable(hit.normal)
        if (
            is_wall
            and plan.body(hit.row).motion == DYNAMIC
            and not _is_listed(plan.pushes, plan.push_count, hit.row)
        ):
            closing = dot(plan.velocity_at(hit) - velocity, hit.normal)
            force = clamp(
                closing * reciprocal(_inverse_mass_at(plan, hit) * plan.dt), 0.0, plan.character.strength
            )
            _fill(plan, plan.pushes[plan.push_count], hit, double(hit.normal) * -force)
            plan.push_count += 1


@kernel
def _center_contact(plan: CharacterPlan, piece: NearPiece, hit: QueryHit) -> None:
    """Moves a hit along the capsule's side toward the body's center of mass, if the two touch there too.

    A flat face meets that side along a line, and any point of the line may have been found.
    """
    capsule, ball = plan.capsule, local(Convex)
    axis, half = capsule.shape.axes.z, capsule.shape.half.z
    level = dot(hit.point - plan.position, axis)
    wanted = clamp(level - dot(plan.arm(hit.row, hit.point), axis), -half, half)
    point = hit.point.plus(axis, wanted - level)
    copy_record(ball, capsule.shape)
    ball.make_sphere(point.plus(hit.normal, capsule.radius), capsule.radius)
    if abs(measure_piece(ball, piece.shape, capsule.radius).gap) < SKIN_TOLERANCE * capsule.skin:
        hit.point = point


@kernel
def _find_knock(plan: CharacterPlan, velocity: Vec3, frame: Vec3, hit: QueryHit) -> bool:
    """Finds the dynamic body that first runs into the character within the step. `distance` is a time.

    `velocity` is relative to a `frame`, such as the ground. A body that rests in that is only pushed.
    """
    capsule, new = plan.capsule, local(QueryHit)
    hit.begin(plan.dt)
    for i in range(len(capsule.near.pieces)):
        piece = capsule.near.pieces[i]
        row = piece.hit.row
        is_ground = plan.is_standing and row == plan.ground.row
        if plan.body(row).motion != DYNAMIC or is_ground or _is_listed(plan.knocks, plan.knock_count, row):
            continue
        capsule.measure(plan.position, piece, new)
        approach = velocity + frame - plan.velocity_at(new)
        new.begin(approach.length() * plan.dt)
        if new.distance > 0 and capsule.cast_against(
            piece, plan.position, approach.unit(), capsule.skin, new
        ):
            time = new.distance / approach.length()
            is_moving = dot(plan.velocity_at(new) - frame, new.normal) > plan.state.settings.sleep_speed
            if is_moving and hit.is_worse_than(time, row):
                copy_record(hit, new)
                hit.distance = time
                _center_contact(plan, piece, hit)
    return hit.exists


@kernel
def take_knocks(plan: CharacterPlan, velocity: Vec3, is_on_ground: bool) -> Vec3:
    """Returns the character's velocity after the impacts of the step, and lists the bodies' impulses.

    An impact without a bounce is speculative, like a contact: it removes just the speed that would close more
    than the gap, and the next step removes the rest. The skin is kept, or else the solver would stop the
    body too. On the ground, the feet bear the part along `up`.
    """
    capsule, own, hit = plan.capsule, plan.own_body, local(QueryHit)
    frame = plan.carried * (1 / plan.dt) if is_on_ground else double(ZERO)
    for _ in range(MAX_CHARACTER_HITS if plan.character.pushable else 0):
        if not _find_knock(plan, velocity, frame, hit):
            break
        body, normal = plan.body(hit.row), double(hit.normal)
        response = velocity_from(own, capsule.horizontal(normal) if is_on_ground else normal)
        closing = max(dot(plan.velocity_at(hit) - frame - velocity, normal), 0.0)
        mode = max(own.restitution_combine, body.restitution_combine)
        bounce = combined(own.restitution, body.restitution, mode) * (
            closing > plan.state.settings.bounce_threshold
        )
        change = closing * (1 + bounce if bounce > 0 else 1 - hit.distance / plan.dt)
        impulse = change * reciprocal(dot(normal, response, _inverse_mass_at(plan, hit)))
        _fill(plan, plan.knocks[plan.knock_count], hit, normal * -impulse)
        velocity, plan.gait, plan.knock_count = (
            velocity.plus(response, impulse),
            SKIDDING,
            plan.knock_count + 1,
        )
        plan.knocked, hit.distance = plan.knocked.plus(response, impulse), 0.0
        capsule.note_hit(hit)
    return velocity
