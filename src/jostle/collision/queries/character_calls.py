"""The direct call that moves characters, or asks what they stand on or have room for.

Characters move one after another, and each is an edit of its own. So a later one sees where the earlier ones
are going, and one call for many gives the same bits as a call for each.
"""

from jostle.collision.queries.character import begin_plan, plan_move
from jostle.collision.queries.character_forces import CharacterPlan
from jostle.collision.queries.records import QueryHit
from jostle.collision.queries.surroundings import STEP_END, STEP_START, planned_travel
from jostle.constants import MAX_FORCE
from jostle.math import ZERO, Vec3
from jostle.native import (
    RETRY,
    Byte,
    Long,
    Record,
    clamp,
    copy_record,
    double,
    kernel,
    local,
    select,
    zero_record,
)
from jostle.native.runtime.calls import Result
from jostle.state.edit.actions import angular_velocity_from, velocity_from
from jostle.state.edit.arguments import accepts, number_of, vector_of
from jostle.state.edit.characters import check_characters, is_assigned, kick_of, unkicked_velocity
from jostle.state.schema.character import (
    ASSIGNMENT_USED,
    UNASSIGNED,
    CharacterState,
    find_character,
    limited_velocity,
)
from jostle.state.schema.tables import State
from jostle.state.storage.editor import (
    OUT_OF_RANGE,
    WHILE_BUSY,
    Editor,
    Parameter,
    Selected,
    begin_edit,
    finish_waking,
)
from jostle.state.storage.moves import find_move

MOVE_TASK, GROUND_TASK, ROOM_TASK = range(3)
NEEDS_SWEEPS = 110  # the status by which a move asks for a whole build


class CharacterController(Record):
    """The scratch memory of the call."""

    plan: CharacterPlan
    task: Long
    done: Long  # how many characters the call has finished, so that it can go on after a `RETRY`
    known_version: Long  # of the editor, when `Surroundings.reach` was last right
    known_steps: Long


@kernel
def _update_reach(editor: Editor, controller: CharacterController) -> None:
    """Find how far any character goes in the coming step, unless only moves have happened since."""
    state, near = editor.state, controller.plan.capsule.near
    if controller.done == 0 and (
        controller.known_version != editor.version or controller.known_steps != state.steps
    ):
        near.reach, controller.known_version, controller.known_steps = 0.0, editor.version, state.steps
        for i in range(len(state.characters)):
            near.reach = max(near.reach, planned_travel(state, state.characters[i]).length())


@kernel
def _withdraw_pushes(state: State, id: int) -> None:
    """Take back the forces of a character's earlier plan for this step."""
    pushes, kept = state.pushes, 0
    for i in range(len(pushes)):
        if pushes[i].pusher == 0 or pushes[i].pusher + state.bodies[pushes[i].row].id != id:
            copy_record(pushes[kept], pushes[i])
            kept += 1
    pushes.resize(kept)


def _limited_force(force: Vec3) -> Vec3:
    return clamp(force, ZERO.padded(-MAX_FORCE), ZERO.padded(MAX_FORCE))


@kernel
def _write_loads(plan: CharacterPlan) -> None:
    """Give the dynamic bodies the plan's forces and impulses."""
    state, id = plan.state, plan.own_body.id
    if plan.character.has_moved:
        _withdraw_pushes(state, id)
    for i in range(plan.push_count):
        load, push = plan.pushes[i], state.pushes[state.pushes.claim(1)]
        push.row, push.steps, push.pusher = load.row, 1, id - state.bodies[load.row].id
        push.force, push.torque = _limited_force(load.linear), _limited_force(load.angular)
    for i in range(plan.knock_count):
        load, body = plan.knocks[i], state.bodies[plan.knocks[i].row]
        body.velocity = limited_velocity(velocity_from(body, load.linear) + body.velocity)
        body.angular_velocity = limited_velocity(
            angular_velocity_from(body, load.angular) + body.angular_velocity
        )


@kernel
def _write_character(plan: CharacterPlan, desired: Vec3) -> None:
    """Note the plan in the character's state. The kicks of its knocks stay, in case it is planned again."""
    character, body = plan.character, plan.own_body
    character.velocity = unkicked_velocity(character, body)
    character.assignment = select(is_assigned(character, body), ASSIGNMENT_USED, UNASSIGNED)
    character.used_kick, character.kick = limited_velocity(kick_of(character) + plan.knocked), ZERO
    character.has_moved, character.planned_gait, character.carried = True, plan.gait, plan.carried
    character.desired_velocity, character.jump, character.flies = desired, plan.jump, plan.flies
    for i in range(plan.capsule.hit_count, character.hit_count):
        zero_record(character.hits[i])
    character.hit_count = plan.capsule.hit_count
    for i in range(character.hit_count):
        hit, kept = plan.capsule.hits[i], character.hits[i]
        kept.body, kept.part = plan.body(hit.row).id - body.id, hit.part
        kept.point, kept.normal, kept.distance = hit.point, hit.normal, hit.distance


@kernel
def _carry_out(editor: Editor, plan: CharacterPlan, desired: Vec3) -> int:
    """Make the edit that a plan calls for, or give the status that keeps it from beginning."""
    state, row, body, rows = editor.state, plan.character.row, plan.own_body, editor.rows
    fits = rows.reserve(1 + plan.push_count + plan.knock_count) & state.moves.reserve(len(state.moves) + 1)
    if not fits & state.pushes.reserve(len(state.pushes) + plan.push_count):
        return RETRY
    rows.resize(0)
    rows.push(row)
    for i in range(plan.push_count):
        rows.push(plan.pushes[i].row)
    for i in range(plan.knock_count):
        rows.push(plan.knocks[i].row)
    status = begin_edit(editor, 0)
    if status:
        return status
    _write_loads(plan)
    _write_character(plan, desired)
    index = find_move(editor, row)
    if index < 0:
        index = editor.places[row].move = state.moves.claim(1)
    arrival, near, shift = state.moves[index], plan.capsule.near, plan.position - body.position
    arrival.row, arrival.steps, arrival.position, arrival.rotation = row, 1, plan.end, body.rotation
    # Getting clear is no part of its speed, so the previous position is shifted alike.
    body.position, body.previous_position = plan.position, body.previous_position + shift
    body.velocity, body.angular_velocity = limited_velocity((plan.end - plan.position) * (1 / plan.dt)), ZERO
    travel = (plan.position - near.collision.colliders[row].position).length()
    near.reach = max(near.reach, travel + planned_travel(state, plan.character).length())
    finish_waking(editor)
    return 0


@kernel
def _has_room(plan: CharacterPlan, height: float) -> bool:
    """Say whether a character could be so tall, both where it is and where it is going."""
    capsule, hit = plan.capsule, local(QueryHit)
    growth = height - 2 * (capsule.shape.half.z + capsule.radius)
    for place in range(1 + plan.character.has_moved if growth > 0 else 0):
        position = plan.position.plus(planned_travel(plan.state, plan.character), double(place * 1.0))
        capsule.near.place_characters(STEP_END if place else STEP_START)
        capsule.cast(position, capsule.up * growth, capsule.skin, -1, hit)
        if hit.exists:
            return False
    return True


@kernel
def _lacks_sweeps(plan: CharacterPlan, selected: Selected) -> bool:
    """Say whether a pushable character would look for fast bodies by boxes that an edit has outdated."""
    characters, rows = plan.state.characters, selected.rows
    for i in range(len(rows) if plan.capsule.near.collision.has_old_sweeps else 0):
        if characters[find_character(characters, rows[i])].pushable:
            return True
    return False


@kernel
def _answer(
    plan: CharacterPlan, character: CharacterState, task: int, result: Result, place: int, height: float
) -> None:
    """Give a character's ground, or whether it has room for a height."""
    begin_plan(plan, character, double(0.0))
    if task == ROOM_TASK:
        result.items(Byte, place + 1)[place] = _has_room(plan, height)
    else:
        hit = result.items(QueryHit, place + 1)[place]
        copy_record(hit, plan.ground)
        if not plan.is_standing:
            hit.begin(0.0)
        hit.finish_in(plan.state)


@kernel
def control_characters(
    editor: Editor,
    selected: Selected,
    controller: CharacterController,
    result: Result,
    number: Parameter,
    velocity: Parameter,
    fly: Parameter,
) -> int:
    """Run the controller's task. `number` is the speed of a jump, or a height. A move gives who jumps."""
    rows, plan, state, task = selected.rows, controller.plan, editor.state, controller.task
    if not (accepts(editor, velocity, len(rows)) and accepts(editor, number, len(rows))):
        return OUT_OF_RANGE
    status = WHILE_BUSY if task == MOVE_TASK and editor.is_busy else check_characters(editor, selected)
    if status:
        return status
    if task == MOVE_TASK and controller.done == 0 and _lacks_sweeps(plan, selected):
        return NEEDS_SWEEPS
    _update_reach(editor, controller)
    for i in range(controller.done, len(rows)):
        character = state.characters[find_character(state.characters, rows[i])]
        if task != MOVE_TASK:
            _answer(plan, character, task, result, i, number_of(number, i))
            status = RETRY if plan.capsule.near.lacks_room else 0
        elif not state.worlds[state.bodies[rows[i]].world].failed:
            # A jump that is already planned stays, so that a frame without a step cannot lose it.
            plan.jump, plan.flies = max(number_of(number, i), character.jump), number_of(fly, i) != 0
            plan_move(plan, character, vector_of(velocity, i))
            status = (
                RETRY if plan.capsule.near.lacks_room else _carry_out(editor, plan, vector_of(velocity, i))
            )
            result.items(Byte, i + 1)[i] = (plan.jump > 0) & (number_of(number, i) > 0)
        if status:
            return status
        controller.done, controller.known_version = i + 1, editor.version
    return 0
