"""Which bodies sleep."""

from jostle.native import (
    Array,
    kernel,
)
from jostle.state.schema.body import STATIC, BodyState
from jostle.state.schema.tables import State


def sleeps(body: BodyState) -> bool:
    """Whether a body exists, can move, and is asleep."""
    return body.alive & (body.motion != STATIC) & body.asleep


@kernel
def put_back(state: State, marked: Array[int]) -> None:
    """Put the sleepers that were only marked as awake back to sleep."""
    for i in range(len(marked)):
        state.bodies[marked[i]].asleep = True
