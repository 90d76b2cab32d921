"""Python's side of the kernel that moves characters: it gives it the collision world and what it asks for."""

import numpy as np

from jostle.checks import Ints
from jostle.collision.queries.character_calls import (
    MOVE_TASK,
    NEEDS_SWEEPS,
    CharacterController,
    control_characters,
)
from jostle.constants import MAX_SPEED
from jostle.native.runtime.calls import cell_of, direct
from jostle.pipeline.driver import Driver
from jostle.state.edit import characters
from jostle.state.edit.arguments import Quantity, symmetric
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.entities import NO_ROWS
from jostle.state.storage.store import Store, finish

DESIRED_VELOCITY = Quantity("velocity", (3,), symmetric(MAX_SPEED))
JUMP_SPEED, FLIGHT = Quantity("jump", (), (0, MAX_SPEED)), Quantity("fly")
CHARACTER_REFUSALS = {
    characters.NO_CHARACTER: "its body is no character at this moment of the world; see Character.of",
    characters.NOT_A_CAPSULE: "a character's body must keep a Capsule as its shape",
    characters.NO_LONGER_KINEMATIC: "a character's body must keep 'kinematic' as its motion",
}


def attend(store: Store, status: int) -> None:
    """This is `Store.attend`, extended to the refusals of characters."""
    if status in CHARACTER_REFUSALS:
        raise ValueError(CHARACTER_REFUSALS[status])
    store.attend(status)


def control(driver: Driver, task: int, rows: bytes, result: bytes, *arguments: bytes) -> None:
    """Run a task of the controller on the characters of some bodies. The caller holds the store's lock."""
    store = driver.store
    driver.current_query_runner()
    controller, pointer = store.workspace(CharacterController)
    if (link := vars(controller).get("link")) is None or link[0] is not driver.physics:
        near = controller.plan.capsule.near
        near.collision, near.state = driver.physics.collision, store.state
        link = vars(controller)["link"] = (
            driver.physics,
            cell_of(controller, "task"),
            cell_of(controller, "done"),
        )
    link[1][0], link[2][0] = task, 0

    def run() -> None:
        while status := direct(control_characters)(store.editor_pointer, rows, pointer, result, *arguments):
            if status == NEEDS_SWEEPS:
                driver.build_between_steps()
            else:
                attend(store, status)

    finish(run)


def moved_characters(store: Store) -> Ints:
    """Return the indices of the characters that have a move planned."""
    table = store.state.characters
    return np.flatnonzero(table.view["has_moved"]) if len(table) else NO_ROWS


def repeat_moves(driver: Driver, indices: Ints) -> None:
    """Move some characters as they were last told to, but without a jump."""
    table = driver.store.state.characters.view
    velocity, fly = (
        DESIRED_VELOCITY.packed(table["desired_velocity"][indices]),
        FLIGHT.packed(table["flies"][indices]),
    )
    rows = packed_rows(table["row"][indices])
    control(driver, MOVE_TASK, rows, bytes(1 + len(indices)), JUMP_SPEED.packed(0), velocity, fly)
