"""jostle as one system in an esper game: a ball rolls from coin to coin. It needs `pip install esper`.

The game's entities own their bodies. A body's `tag` holds its entity, so events lead back to the game.
"""

from dataclasses import dataclass

import esper
import numpy as np

import jostle

world = jostle.World()


@dataclass
class Physical:
    body: jostle.Body


@dataclass
class Transform:
    """What a renderer would draw."""

    position: np.ndarray


@dataclass
class Player:
    score: int = 0


@dataclass
class Coin:
    value: int


def spawn(shape, *components, **body):
    entity = esper.create_entity(*components)
    made = world.add_body(shape, tag=entity, **body)
    esper.add_component(entity, Physical(made))
    esper.add_component(entity, Transform(made.position))


class Steering(esper.Processor):
    """Stands in for the keyboard: it heads for the nearest coin."""

    def process(self):
        coins = [transform.position for _, (_, transform) in esper.get_components(Coin, Transform)]
        for _, (_, physical) in esper.get_components(Player, Physical):
            body = physical.body
            way = min((coin - body.position for coin in coins), key=np.linalg.norm)
            body.apply_force(body.mass * (6 * way - 4 * body.velocity) * (1, 1, 0))


class Physics(esper.Processor):
    """Steps the world, and hands its poses and events to the game. It reads all positions in one call."""

    def process(self):
        world.step()
        for entity, position in zip(world.bodies.tag.tolist(), world.bodies.position, strict=True):
            esper.component_for_entity(entity, Transform).position = position
        for ids in world.events.entered:
            esper.dispatch_event("entered", *world.select(ids).tag.tolist())


def collect(trigger, visitor):
    if (coin := esper.try_component(trigger, Coin)) and (player := esper.try_component(visitor, Player)):
        player.score += coin.value
        print(f"{world.time:5.2f} s: a coin! The score is {player.score}.")
        world.remove(esper.component_for_entity(trigger, Physical).body)
        esper.delete_entity(trigger, immediate=True)


spawn(jostle.Plane())
spawn(jostle.Sphere(0.3), Player(), position=(0, 0, 0.3))
for place in (3, 0), (3, 4), (-2, 3), (-3, -2):
    spawn(jostle.Sphere(0.2), Coin(10), position=(*place, 0.3), trigger=True)
for height in 0.2, 0.6, 1.0:
    spawn(jostle.Box(0.4, 0.4, 0.4), position=(3, 2, height), density=100)

esper.add_processor(Steering(), priority=1)
esper.add_processor(Physics())
esper.set_handler("entered", collect)
while esper.get_component(Coin):
    if world.time > 60:
        raise SystemExit("Time is up.")
    esper.process()
print("All coins are collected.")
