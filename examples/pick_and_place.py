"""A Franka Panda picks up a cube and puts it down elsewhere.

Run it with the path of `panda.urdf`, which the package `example-robot-data` has.
"""

import sys

import numpy as np

import jostle

DOWN = (1, 0, 0, 0)  # the rotation of a hand that points at the floor
START, GOAL = np.array((0.5, 0.1, 0.02)), np.array((0.4, -0.3, 0.02))
ABOVE = np.array((0, 0, 0.2))

world = jostle.World()
world.add_body(jostle.Plane())
cube = world.add_body(jostle.Box(0.04, 0.04, 0.04), position=START)
panda = world.add_urdf(sys.argv[1], fixed_base=True, motor=jostle.Motor(target=0))
panda.joints.position = panda.joints.target = [0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.04]
hand, arm, finger = panda.link("panda_hand_tcp"), panda.joints[:7], panda.joints[7]
finger.max_force = 40  # N, for both fingers together


def move(place: np.ndarray) -> None:
    """Take the hand to a place along a straight line, in one second."""
    for point in np.linspace(hand.position, place, 61):
        positions, _ = panda.inverse_kinematics(hand, point, DOWN)
        arm.target = positions[:7]
        world.step()


def grip(opening: float) -> None:
    """Have the fingers head for an opening, in m."""
    finger.target = opening / 2
    world.step(30)


for place, opening in (START, 0), (GOAL, 0.08):
    move(place + ABOVE)
    move(place)
    grip(opening)
    move(place + ABOVE)

print(f"The cube lies {1000 * np.linalg.norm(cube.position - GOAL):.1f} mm from its goal.")
