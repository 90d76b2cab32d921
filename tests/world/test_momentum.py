"""The energy and momenta that bodies report."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from jostle import Batch, Box, RemovedError, World

READINGS = "kinetic_energy", "momentum", "angular_momentum"
TURN = Rotation.from_euler("xyz", (0.3, 1.1, -0.7))
MOVING = {"rotation": TURN, "velocity": (1, 2, 2), "angular_velocity": TURN.apply((3, 0, 4))}


@pytest.mark.parametrize(
    ("components", "energy", "momentum", "in_body_axes"),
    [
        ({}, 9 + 50, (2, 4, 4), (12, 0, 16)),
        ({"center_of_mass": (5, 0, 0), "position": (0, 7, 0)}, 9 + 50, (2, 4, 4), (12, 0, 16)),
        ({"inertia": [(4, 1, 0), (1, 5, 0), (0, 0, 2)]}, 9 + 34, (2, 4, 4), (12, 3, 8)),
        ({"motion": "kinematic"}, 9 + 50, (2, 4, 4), (12, 0, 16)),
        ({"motion": "static"}, 0, (0, 0, 0), (0, 0, 0)),
        ({"mass": np.inf}, 50, (0, 0, 0), (12, 0, 16)),
        ({"inertia": (np.inf, 5, 4)}, 9 + 32, (2, 4, 4), (0, 0, 16)),
    ],
)
def test_a_body_against_closed_forms(components, energy, momentum, in_body_axes):
    body = World().add_body(Box(1, 2, 3), **MOVING | {"mass": 2, "inertia": (4, 5, 4)} | components)
    with np.errstate(all="raise"):
        assert_allclose(body.momentum, momentum)
        assert_allclose(body.angular_momentum, TURN.apply(in_body_axes), atol=1e-5)
        assert body.kinetic_energy == pytest.approx(energy, rel=1e-6)
    assert type(body.kinetic_energy) is float


@pytest.mark.parametrize("name", READINGS)
def test_many_bodies_and_a_batch_have_a_row_each(name):
    world = World()
    bodies = world.add_bodies(Box(1, 2, 3), mass=[1, 2, np.inf], **MOVING)
    rows, batch = np.array([getattr(body, name) for body in bodies]), Batch(world, 2)
    for handle, expected in (
        (bodies, rows),
        (bodies[:1], rows[:1]),
        (bodies[:0], rows[:0]),
        (batch[bodies], np.stack([rows, rows])),
        (batch[bodies[1]], rows[[1, 1]]),
    ):
        assert_array_equal(getattr(handle, name), expected, strict=True)
    world.remove(bodies[0])
    with pytest.raises(RemovedError):
        getattr(bodies, name)
