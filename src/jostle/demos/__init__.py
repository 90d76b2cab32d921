"""Built-in scenes. Each is a function that returns a new `World`, and `DEMOS` has them by name."""

from collections.abc import Callable

from jostle.demos.driving import car
from jostle.demos.falling import bounce, hills, pile, shapes
from jostle.demos.jointed import bridge, door, flatland, ragdolls
from jostle.demos.standing import dominoes, pyramid, tower
from jostle.world import World

DEMOS: dict[str, Callable[[], World]] = {
    demo.__name__: demo
    for demo in (pyramid, tower, dominoes, pile, shapes, bounce, hills, door, bridge, ragdolls, car, flatland)
}

__all__ = [
    "DEMOS",
    "bounce",
    "bridge",
    "car",
    "dominoes",
    "door",
    "flatland",
    "hills",
    "pile",
    "pyramid",
    "ragdolls",
    "shapes",
    "tower",
]
