"""A hook on contacts: a ball jumps up through a platform, and then lands on it."""

import numpy as np

import jostle

world = jostle.World()
world.add_body(jostle.Plane())
platform = world.add_body(jostle.Box(4, 4, 0.2), position=(0, 0, 2), motion="static")
ball = world.add_body(jostle.Sphere(0.25), position=(0, 0, 0.25), velocity=(0, 0, 8))


@world.on("contacts")
def one_way(world, rows):
    """The platform holds only what is on top of it, and not still halfway through."""
    away = np.where(rows.a == platform.id, 1, -1)  # normals point from a to b
    on_top = (rows.normal[:, 2] * away > 0.7) & (rows.depths.max(axis=1) < 0.02)
    rows.enabled &= on_top | ((rows.a != platform.id) & (rows.b != platform.id))


world.step(180)
for (a, b), step in zip(world.events.began, world.events.began_step, strict=True):
    print(f"step {step}: bodies {a} and {b} touch")
print(f"the ball rests at z = {ball.position[2]:.2f} m, with {ball.contact_force[2]:.0f} N from the platform")
