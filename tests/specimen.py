"""A world with something of everything. Run as a script, this saves it where the first argument says."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import jostle
from jostle import Ball, Box, Compound, Distance, Fixed, Generic, Hinge, Motor, Part, Slider, Sphere, Spring

TETRAHEDRON = np.array([(0, 0, 0), (0.6, 0, 0), (0, 0.6, 0), (0, 0, 0.6)])
SOLIDS = {
    "sphere": Sphere(0.3),
    "box": Box(0.5, 0.4, 0.3),
    "capsule": jostle.Capsule(0.2, 0.4),
    "cylinder": jostle.Cylinder(0.25, 0.4),
    "cone": jostle.Cone(0.3, 0.5),
    "hull": jostle.Hull(0.7 * np.random.default_rng(1).random((12, 3)) - 0.35),
    "mesh": jostle.Mesh(TETRAHEDRON, [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]),
    "compound": Compound(
        [
            Part(Box(0.6, 0.2, 0.2), rotation=(1, 2, 3, 9), friction=0.9, friction_combine="min"),
            Part(Compound([Sphere(0.15), Part(Sphere(0.1), (0, 0, 0.2), density=3000)]), (0.3, 0, 0)),
        ]
    ),
}
MODEL = """<mujoco model="crane">
  <worldbody>
    <body name="boom" pos="-4 -4 2">
      <joint name="slew" armature="0.1" damping="0.5"/>
      <joint name="luff" axis="0 1 0" range="-40 20" stiffness="3"/>
      <geom type="capsule" size="0.03" fromto="0 0 0 0.5 0 0"/>
      <body name="jib" pos="0.5 0 0">
        <joint name="reach" type="slide" axis="1 0 0" ref="0.1" range="0 0.3"/>
        <geom type="box" size="0.1 0.02 0.02"/>
        <site name="tip" pos="0.1 0 0"/>
      </body>
    </body>
    <body name="load" pos="-3.4 -4 1.9">
      <freejoint/>
      <geom size="0.03"/>
    </body>
  </worldbody>
  <equality><connect body1="load" body2="jib" anchor="0 0 0.1"/></equality>
  <tendon>
    <fixed name="cable" range="-1 1"><joint joint="luff" coef="0.2"/><joint joint="reach" coef="-1"/></fixed>
  </tendon>
  <actuator>
    <velocity name="turn" joint="slew" kv="4" ctrlrange="-1 1"/>
    <position name="winch" tendon="cable" kp="200" kv="10" forcerange="-80 80"/>
  </actuator>
  <keyframe><key name="raised" qpos="0 -0.3 0.1" ctrl="0.5 -0.2"/></keyframe>
</mujoco>
"""


def add_crane(world):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "crane.xml")).write_text(MODEL)
        return world.add_mjcf(path)


def specimen(steps=45, **settings):
    world = jostle.World(**{"sleep": True, "warm_start": True} | settings)
    world.add_body(jostle.Plane(), name="floor")
    world.add_body(jostle.HeightField([[0.2, 0, 0.1], [0, 0.1, 0], [0.3, 0, 0.2]], 1), position=(-1, -1, 0))
    world.add_body(SOLIDS["mesh"], position=(0.5, 0, 0), motion="static")
    world.add_body(Box(2, 2, 1), position=(0, 0, 0.5), trigger=True, name="zone")
    doomed = world.add_body(None, motion="static")
    places = [(0.2 * (i % 3), 0.3 * (i % 2), 0.7 + 0.65 * i) for i in range(len(SOLIDS))]
    world.add_bodies(
        list(SOLIDS.values()),
        position=places,
        name=list(SOLIDS),
        motion="dynamic",
        restitution=0.2,
        rolling_friction=0.01,
    )
    world.add_bodies(
        Box(1, 1, 1),
        position=[(-4, 0, 0.5), (-4, 0, 1.5)],
        name=["sleeper", "ünïcode ☃"],
        color="teal",
        tag=-7,
    )
    world.add_body(
        SOLIDS["box"], position=(-4, 4, 0.15), surface_velocity=(0, 0, 1e-6)
    )  # rests, but is awake
    lift = world.add_body(Box(1, 1, 0.2), position=(0, 4, 0.5), motion="kinematic", name="lift")
    lift.move_to((0, 4, 2), steps=500)
    world.add_body(SOLIDS["box"], position=(0, 4, 0.75), mass=2, scale=0.9).apply_force((1, 0, 0), steps=500)

    links = world.add_bodies(Box(0.4, 0.2, 0.2), position=[(4, y, 2) for y in range(9)], mass=1)
    kinds = {
        "fixed": lambda at: Fixed(),
        "ball": lambda at: Ball(at, axis=(1, 0, 0), cone=0.6, twist=(-0.2, 0.2)),
        "hinge": lambda at: Hinge(at, (0, 1, 0), motor=Motor(velocity=5, max_force=50)),
        "follower": lambda at: Hinge(at, (0, 1, 0)),
        "slider": lambda at: Slider((1, 0, 0)),
        "distance": lambda at: Distance((4, at[1], 2), at, limits=(0, 0.6)),
        "spring": lambda at: Spring((4, at[1], 2), at, 100, 1),
        "generic": lambda at: Generic(at, limits={"x y z": (0, 0.1), "rx": (0, 0), "ry": (-0.3, 0.3)}),
        "weak": lambda at: Ball(at),
    }
    for y, (name, kind) in enumerate(kinds.items()):
        world.add_joint(kind((4.5, y, 2)), links[y], name=name, exact=name in ("fixed", "ball"))
    world.couple(world.joint("follower"), world.joint("hinge"), ratio=-0.5)
    world.joint("slider").apply_effort(0.1, steps=500)
    world.joint("weak").break_force = 12
    add_crane(world).control = 2, -0.15
    chassis = world.add_body(Box(2, 1, 0.3), position=(-8, -8, 0.5), name="trike")
    hubs = [(0.8, 0, -0.2), (-0.6, 0.6, -0.2), (-0.6, -0.6, -0.2)]
    world.add_vehicle(chassis, jostle.Wheel(hubs, 0.3, steers=[1, 0, 0], drives=1)).drive(0.2, -0.3)
    hero = jostle.Character(world, (8, -8, 0), pushable=True, name="hero")
    world.remove(doomed)
    world.step(steps)
    hero.move((1, 0, 0), jump=2)
    return world


if __name__ == "__main__":
    specimen().save(sys.argv[1])
