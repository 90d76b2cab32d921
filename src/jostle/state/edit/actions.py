"""The kernels that apply forces and impulses to bodies, and start the moves of kinematic ones."""

from jostle.constants import MAX_FORCE, MAX_SPEED, PARALLEL_LOCK_TOLERANCE
from jostle.math import ZERO, Mat3, Vec3, cross, dot
from jostle.native import RETRY, Array, double, kernel, maximum, select, single
from jostle.state.edit.arguments import accepts, is_given, number_of, rotation_of, vector_of, whole_of
from jostle.state.edit.kinematics import arm_to
from jostle.state.schema.body import ANGULAR_LOCK_BITS, DYNAMIC, KINEMATIC, LINEAR_LOCK_BITS, BodyState
from jostle.state.schema.character import find_character
from jostle.state.schema.tables import State
from jostle.state.storage.editor import (
    IMPULSE_SPINS_TOO_FAST,
    IMPULSE_TOO_FAST,
    MOVE_TOO_FAST,
    NOT_KINEMATIC,
    OUT_OF_RANGE,
    TORQUE_TOO_LARGE,
    BodyDraft,
    Editor,
    Parameter,
    Selected,
    begin_edit,
    finish_waking,
    take_rows,
)
from jostle.state.storage.moves import find_move


def is_within(vector: Vec3, limit: float) -> bool:
    """Whether no component is beyond a limit, or is NaN."""
    return (abs(vector.x) <= limit) & (abs(vector.y) <= limit) & (abs(vector.z) <= limit)


def _place_among(rows: Array[int], place: int) -> int:
    """The place that an error names, which is none for a lone body."""
    return select(rows.count > 1, place, -1)


@kernel
def _load(
    body: BodyState, linear: Parameter, point: Parameter, angular: Parameter, place: int
) -> tuple[Vec3, Vec3]:
    """Give a force or an impulse, and the moment about the center of mass. Any argument may be left out."""
    load = vector_of(linear, place) if is_given(linear) else double(ZERO)
    if is_given(point):
        return load, cross(arm_to(body, vector_of(point, place)), load)
    return load, vector_of(angular, place) if is_given(angular) else double(ZERO)


@kernel
def _accepts_load(
    editor: Editor, linear: Parameter, point: Parameter, angular: Parameter, count: int
) -> bool:
    return (
        accepts(editor, linear, count) and accepts(editor, point, count) and accepts(editor, angular, count)
    )


@kernel
def _feels_forces(state: State, row: int) -> bool:
    return state.bodies[row].motion == DYNAMIC or find_character(state.characters, row) >= 0


@kernel
def push(
    editor: Editor,
    selected: Selected,
    force: Parameter,
    point: Parameter,
    torque: Parameter,
    steps: Parameter,
) -> int:
    """Queue a force and a torque that act for some `steps` on the dynamic bodies and the characters."""
    rows, state = selected.rows, editor.state
    if not (_accepts_load(editor, force, point, torque, len(rows)) and accepts(editor, steps, len(rows))):
        return OUT_OF_RANGE
    editor.rows.resize(0)
    for i in range(len(rows)):
        moment = _load(state.bodies[rows[i]], force, point, torque, i)[1]
        if not is_within(moment, MAX_FORCE):
            return editor.refuse(TORQUE_TOO_LARGE, _place_among(rows, i), rows[i], moment)
        if _feels_forces(state, rows[i]):
            editor.rows.append(rows[i])
    status = begin_edit(editor, 0) if editor.rows.fits else RETRY
    if status or not state.pushes.reserve(len(state.pushes) + len(editor.rows)):
        return status if status else RETRY
    for i in range(len(rows)):
        if _feels_forces(state, rows[i]):
            queued = state.pushes[state.pushes.claim(1)]
            queued.row, queued.steps, queued.pusher = rows[i], whole_of(steps, i), 0
            queued.force, queued.torque = _load(state.bodies[rows[i]], force, point, torque, i)
    finish_waking(editor)
    return 0


def velocity_from(body: BodyState, impulse: Vec3) -> Vec3:
    """The change of velocity p / m that an impulse makes, on the axes that are not locked."""
    parts = zip(impulse, LINEAR_LOCK_BITS, strict=True)
    return Vec3(*(select(body.lock & bit != 0, 0.0, part / body.mass) for part, bit in parts))


def angular_velocity_from(body: BodyState, angular_impulse: Vec3) -> Vec3:
    """The change of angular velocity I⁻¹ h that an angular impulse h makes.

    The table stores a factor L with L Lᵀ = I⁻¹, which is first rotated into world axes. A locked axis takes
    whatever impulse keeps it still, which amounts to projecting its row of L out of all rows.
    """
    rows = list(Mat3(*map(double(body.rotation).rotate, double(body.inertia_root))).transposed())
    floors = [PARALLEL_LOCK_TOLERANCE**2 * dot(row, row) for row in rows]
    for axis, bit in enumerate(ANGULAR_LOCK_BITS):
        locked, along, square = body.lock & bit != 0, rows[axis], dot(rows[axis], rows[axis])
        weight = select(locked & (square > floors[axis]), 1 / maximum(square, 1e-300), 0.0)
        rows = [row - along * (dot(row, along) * weight) for row in rows]
        rows[axis] = select(locked, ZERO, rows[axis])
    transposed = Mat3(*rows)
    return transposed.project(transposed.apply(angular_impulse))


def _swap_velocities(body: BodyState, draft: BodyDraft) -> None:
    body.velocity, draft.velocity = draft.velocity, body.velocity
    body.angular_velocity, draft.angular_velocity = draft.angular_velocity, body.angular_velocity


@kernel
def _strike_characters(state: State, rows: Array[int], impulse: Parameter) -> None:
    """Give an impulse to those of the bodies that are characters. They stay upright, so it has no moment."""
    for i in range(len(rows) if len(state.characters) and is_given(impulse) else 0):
        index = find_character(state.characters, rows[i])
        if index >= 0:
            state.characters[index].add_kick(velocity_from(state.bodies[rows[i]], vector_of(impulse, i)))


@kernel
def strike(
    editor: Editor, selected: Selected, impulse: Parameter, point: Parameter, angular: Parameter
) -> int:
    """Change the velocities of those of the bodies that are dynamic, or are characters.

    A body that is listed twice gets both impulses. So they are first tried out on the bodies, and taken back.
    """
    rows, bodies, drafts, status = selected.rows, editor.state.bodies, editor.drafts, 0
    if not _accepts_load(editor, impulse, point, angular, len(rows)):
        return OUT_OF_RANGE
    if not editor.rows.reserve(len(rows)) & drafts.reserve(len(rows)):
        return RETRY
    editor.rows.resize(0)
    for i in range(len(rows)):
        body = bodies[rows[i]]
        if body.motion == DYNAMIC and status == 0:
            load, moment = _load(body, impulse, point, angular, i)
            velocity = double(body.velocity) + velocity_from(body, load)
            angular_velocity = double(body.angular_velocity) + angular_velocity_from(body, moment)
            if not is_within(velocity, MAX_SPEED):
                status = editor.refuse(IMPULSE_TOO_FAST, _place_among(rows, i), rows[i], velocity)
            elif not is_within(angular_velocity, MAX_SPEED):
                status = editor.refuse(
                    IMPULSE_SPINS_TOO_FAST, _place_among(rows, i), rows[i], angular_velocity
                )
            draft = drafts[len(editor.rows)]
            draft.velocity, draft.angular_velocity = velocity, angular_velocity
            _swap_velocities(body, draft)
            editor.rows.push(rows[i])
    for i in range(len(editor.rows) - 1, -1, -1):
        _swap_velocities(bodies[editor.rows[i]], drafts[i])
    status = status if status else begin_edit(editor, 0)
    if status:
        return status
    for i in range(len(editor.rows)):
        _swap_velocities(bodies[editor.rows[i]], drafts[i])
    _strike_characters(editor.state, rows, impulse)
    finish_waking(editor)
    return 0


@kernel
def move(
    editor: Editor,
    selected: Selected,
    position: Parameter,
    rotation: Parameter,
    steps: Parameter,
    stops: Parameter,
) -> int:
    """Give kinematic bodies the constant velocities that lead to a pose, and note where they stop."""
    rows, state, count = selected.rows, editor.state, selected.count
    if not (
        accepts(editor, position, count)
        and accepts(editor, rotation, count)
        and accepts(editor, steps, count)
    ):
        return OUT_OF_RANGE
    if not take_rows(editor, rows) & editor.drafts.reserve(count):
        return RETRY
    for i in range(count):
        body, draft = state.bodies[rows[i]], editor.drafts[i]
        if body.motion != KINEMATIC:
            return editor.refuse(NOT_KINEMATIC, _place_among(rows, i), rows[i], ZERO)
        draft.rotation = single(rotation_of(rotation, i)) if is_given(rotation) else body.rotation
        target, rate = double(draft.rotation), 1 / (number_of(steps, i) * state.settings.dt)
        velocity = (arm_to(body, vector_of(position, i)) + target.rotate(double(body.center_of_mass))) * rate
        if not is_within(velocity, MAX_SPEED):
            return editor.refuse(MOVE_TOO_FAST, _place_among(rows, i), rows[i], velocity)
        draft.velocity = velocity
        draft.angular_velocity = (target * double(body.rotation).inverse()).turn() * rate
    status = begin_edit(editor, 0)
    if status or not state.moves.reserve(len(state.moves) + count):
        return status if status else RETRY
    for i in range(count):
        index = find_move(editor, rows[i])
        if index < 0:
            index = editor.places[rows[i]].move = state.moves.claim(1)
        body, draft, arrival = state.bodies[rows[i]], editor.drafts[i], state.moves[index]
        arrival.row, arrival.steps = rows[i], whole_of(steps, i)
        arrival.coasts = number_of(stops, i) == 0
        arrival.position, arrival.rotation = vector_of(position, i), draft.rotation
        body.velocity, body.angular_velocity = draft.velocity, draft.angular_velocity
    finish_waking(editor)
    return 0
