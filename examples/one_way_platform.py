"""A one-way platform: a ball and a character jump up through it, and then land on it."""

import jostle

world = jostle.World()
world.add_body(jostle.Plane())
platform = world.add_body(jostle.Box(4, 4, 0.2), position=(0, 0, 2), motion="static", one_way=(0, 0, 1))
ball = world.add_body(jostle.Sphere(0.25), position=(0, 0, 0.25), velocity=(0, 0, 8))
hero = jostle.Character(world, position=(1, 0, 0), velocity=(0, 0, 7))

for step in range(180):
    hero.move()
    world.step()
    for a, b in world.events.began:
        print(f"step {step}: bodies {a} and {b} touch")
print(f"the ball rests at z = {ball.position[2]:.2f} m, with {ball.contact_force[2]:.0f} N from the platform")
print(f"the character stands at z = {hero.position[2]:.2f} m")
