"""Random calls on the whole public interface, for tests/world/test_history.py.

Each function here takes a world and a `Draw`. It only reads the world, and returns one call that is ready to
be made. So equal worlds with equal seeds get the same call.
"""

import contextlib
import functools
import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import urdf_files as urdf
from specimen import MODEL, SOLIDS

import jostle
from jostle import Ball, Distance, Fixed, Generic, Hinge, Limit, Motor, Slider, Spring, pipeline

EDITS, STEPS, READS = [], [], []
HILLS = [[0.2, 0, 0.1, 0], [0, 0.1, 0, 0.2], [0.3, 0, 0.2, 0], [0, 0.1, 0, 0]]
GROUNDS = [
    jostle.Plane(),
    jostle.Box(8, 8, 0.1),
    jostle.HeightField(HILLS, 2),
    jostle.HeightField(HILLS, 1, holes=np.eye(3, dtype=bool), friction=np.linspace(0, 1, 9).reshape(3, 3)),
]
SHAPES = [*SOLIDS.values(), SOLIDS["box"], SOLIDS["sphere"], jostle.Box(1.5, 0.1, 0.02), None]
WALKER = """<mujoco model="walker">
  <worldbody><body name="trunk" pos="0 0 0.5">
    <freejoint/><geom type="box" size="0.2 0.1 0.05"/>
    <body name="leg" pos="0.2 0 0">
      <joint name="hip" type="ball" range="0 50" damping="0.1"/>
      <geom type="capsule" size="0.04" fromto="0 0 0 0 0 -0.2"/>
      <body name="shin" pos="0 0 -0.2" euler="10 20 30">
        <joint name="knee" axis="0 1 0" range="-60 60" frictionloss="0.1"/>
        <geom type="cylinder" size="0.04" fromto="0 0 0 0 0 -0.2"/><site name="toe" euler="1 2 3"/>
      </body>
    </body>
    <body name="tail" pos="-0.3 0 0"><joint name="wag" armature="0.01"/><geom size="0.08"/></body>
  </body></worldbody>
  <equality><joint joint1="wag" joint2="knee" polycoef="0 0.5 0 0 0"/></equality>
  <actuator><motor joint="knee" gear="3"/><position joint="wag" kp="5"/></actuator>
  <keyframe><key name="bent" qpos="0 0 1 1 0 0 0.2 1 0.1 0 0 0.4 0.2" ctrl="1 0"/></keyframe>
</mujoco>"""
_SOLID = urdf.inertial(), urdf.collision()
_LIMIT = '<limit lower="-1" upper="1" effort="20" velocity="2"/>'
ARM = urdf.document(
    *(urdf.link(name, *_SOLID) for name in ("base", "upper", "hand", "left", "right")),
    urdf.link("camera"),
    urdf.joint("shoulder", "revolute", "base", "upper", _LIMIT, xyz="0 0 0.2"),
    urdf.joint("wrist", "continuous", "upper", "hand", axis="0 0 1", xyz="0.3 0 0", rpy="0.1 0.2 0.3"),
    urdf.joint("mount", "fixed", "hand", "camera", xyz="0 0 0.1", rpy="0.3 0.2 0.1"),
    urdf.joint("grip", "prismatic", "hand", "left", _LIMIT, xyz="0.1 0.1 0"),
    urdf.joint("mimic", "prismatic", "hand", "right", _LIMIT, '<mimic joint="grip" multiplier="-1"/>'),
)


@functools.cache
def scratch_folder():
    """A folder with the robots' files, which lasts as long as the process."""
    folder = tempfile.TemporaryDirectory()
    for name, text in {"crane.xml": MODEL, "walker.xml": WALKER, "arm.urdf": ARM}.items():
        Path(folder.name, name).write_text(text)
    return folder


def scratch_file(name):
    return Path(scratch_folder().name, name)


class NothingToPickError(Exception):
    """The world has nothing that the call could be made on."""


class Draw(random.Random):
    """Random arguments. Half of the places and directions lie on a grid, so that there are exact ties."""

    def of(self, *options):
        return self.choice(options)

    def chance(self, share):
        return self.random() < share

    def vector(self, size=1.0):
        if self.chance(0.5):
            return np.array([self.randint(-2, 2) * size / 2 for _ in range(3)])
        return np.array([self.uniform(-size, size) for _ in range(3)])

    def direction(self):
        return vector if (vector := self.vector()).any() else np.array([0.0, 0, -1])

    def place(self):
        return self.vector(1.5) * (1, 1, 0.5) + (0, 0, 1)

    def rotation(self):
        return np.append(self.vector() * self.of(0, 1), 1)

    def one(self, items):
        """One of some items, and often one of the newest, so that calls build on each other."""
        if not len(items):
            raise NothingToPickError
        return items[self.randrange(max(len(items) - self.of(4, len(items)), 0), len(items))]

    def some(self, handles):
        """A handle to one entity or to several, which may repeat."""
        if self.chance(0.6):
            return self.one(handles)
        if self.chance(0.3):
            return handles[self.of(0, 1, 3) :: self.of(1, 2)]
        return handles[[self.one(range(len(handles))) for _ in range(self.of(0, 2, 3))]]

    def each(self, handle, make):
        """One value for all of a handle's entities, or a row for each."""
        if isinstance(handle, jostle.Bodies | jostle.Joints) and len(handle) and self.chance(0.5):
            return [make(self) for _ in range(len(handle))]
        return make(self)

    def keywords(self, makers, most, handle=None):
        names = self.sample(list(makers), self.randint(0, most))
        return {name: self.each(handle, makers[name]) for name in names}

    def assignment(self, handle, makers):
        name = self.choice(list(makers))
        return partial(Assignment(handle, name), self.each(handle, makers[name]))


class Assignment:
    def __init__(self, target, name):
        self.target, self.name = target, name

    def __call__(self, value):
        setattr(self.target, self.name, value)

    def __repr__(self):
        return f"<assignment to {self.name} of {self.target}>"


def any_of(*options):
    return lambda draw: draw.choice(options)


def listed_in(calls):
    return lambda function: calls.append(function) or function


FLAG = any_of(False, True)
COMBINE = any_of("min", "max", "geometric")
COMPONENTS = {
    "position": Draw.place,
    "rotation": Draw.rotation,
    "velocity": lambda draw: draw.vector(draw.of(0, 2, 40)),
    "angular_velocity": lambda draw: draw.vector(draw.of(0, 2, 40)),
    "motion": any_of("dynamic", "dynamic", "kinematic", "static"),
    "shape": any_of(*SHAPES),
    "scale": any_of(0.3, 1, 1.7),
    "mass": any_of(0.01, 1, 500, np.inf),
    "density": any_of(10, 8000),
    "inertia": any_of((0.1, 0.2, 0.25), (np.inf, np.inf, 0.1), (np.inf,) * 3),
    "center_of_mass": lambda draw: draw.vector(0.1),
    "friction": any_of(0, 0.3, 2),
    "static_friction": any_of(0, 0.9),
    "restitution": any_of(0, 0.5, 1),
    "rolling_friction": any_of(0, 0.1),
    "friction_combine": COMBINE,
    "restitution_combine": COMBINE,
    "surface_velocity": Draw.vector,
    "one_way": Draw.vector,
    "linear_damping": any_of(0, 5),
    "angular_damping": any_of(0, 5),
    "gravity_scale": any_of(0, 1, -0.5),
    "lock": any_of("", "y rx rz", "rx ry rz", "x y z", "z"),
    "layer": any_of(1, 2, 3),
    "mask": any_of(0, 1, 2, -1),
    "group": any_of(-1, 0, 1),
    "trigger": FLAG,
    "asleep": FLAG,
    "name": any_of("", "a", "b", "☃"),
    "tag": any_of(0, -5),
    "color": any_of("teal", "#123456"),
}
SETTINGS = {
    "gravity": any_of((0, 0, -9.81), (1, 0, -9), (0, 0, 0)),
    "dt": any_of(1 / 60, 1 / 240, 0.1),
    "substeps": any_of(1, 3, 8),
    "iterations": any_of(1, 3),
    "contact_margin": any_of(0, 0.02, 0.3),
    "bounce_threshold": any_of(0, 1),
    "max_push_speed": any_of(0, 3),
    "warm_start": FLAG,
    "sleep": FLAG,
    "sleep_speed": any_of(0.05, 5),
}
MOTOR = any_of(
    None,
    Motor(velocity=2, max_force=50),
    Motor(target=0.3),
    Motor(target=-0.2, max_force=5),
    Motor(target=0.1, stiffness=300),
    Motor(target=0, stiffness=100, acceleration=True),
    Motor(velocity=-1, damping=10),
)
LIMITS = any_of(None, (0, 0), (0, 0.4), (0.2, 1), Limit(0, 0.2, stiffness=200, damping=2))
JOINT_KEYWORDS = {
    "collide": FLAG,
    "break_force": any_of(1, 300, np.inf),
    "break_torque": any_of(1, 100),
    "friction": any_of(0, 2),
    "drag": any_of(0, 2),
    "name": any_of("", "a", "b"),
}
AXIS_PROPERTIES = {
    "armature": any_of(0, 0.1),
    "max_velocity": any_of(0, 1, np.inf),
    "motor": MOTOR,
    "position": any_of(0, 0.3, 7),
    "velocity": any_of(0, -3),
    "target": any_of(0, 0.5),
    "target_velocity": any_of(0, 3),
    "stiffness": any_of(0, 100),
    "damping": any_of(0, 5),
    "max_force": any_of(0, 20, np.inf),
}
GAITS = {
    "height": any_of(0.7, 1.8),
    "step_height": any_of(0, 0.5),
    "max_slope": any_of(0, 1),
    "mass": any_of(1, 70),
    "strength": any_of(0, 5000),
    "pushable": FLAG,
}
DRIVETRAIN = {"engine_torque": any_of(0, 50), "limited_slip": any_of(0, 1), "shift_time": any_of(0, 1)}
WHEEL_PROPERTIES = {
    "radius": any_of(0.1, 0.4),
    "friction": any_of(0, 2),
    "travel": any_of(0.01, 0.3),
    "torque": any_of(0, -20),
    "brake": any_of(0, 100),
    "steer": any_of(0, 1),
}


def joint_kind(draw, at):
    other = at + draw.vector(0.5)
    match draw.randrange(9):
        case 0:
            return Fixed()
        case 1:
            return Ball(at, draw.direction(), cone=draw.of(None, 0.5), twist=draw.of(None, (-0.2, 0.2)))
        case 2:
            return Slider(draw.direction(), LIMITS(draw), MOTOR(draw))
        case 3:
            return Distance(at, other, draw.of(None, (0, 0.6)))
        case 4:
            return Spring(at, other, 100, 1)
        case 5:
            keys = draw.of(
                ("x y z", "rx ry", "rz"), ("x y", "z", "rx ry rz"), ("x", "y", "z", "rx", "ry", "rz")
            )
            limits = {key: LIMITS(draw) for key in keys if draw.chance(0.8)}
            motors = {key: MOTOR(draw) for key in draw.sample(["x", "z", "rx", "ry", "rz"], draw.of(0, 2))}
            return Generic(at, draw.rotation(), limits, motors)
    return Hinge(at, draw.direction(), LIMITS(draw), MOTOR(draw))


def axial_joints(world):
    return world.joints[np.isin(world.joints.kind, ["hinge", "slider", "distance", "spring"])]


# Edits.


@listed_in(EDITS)
def configure(world, draw):
    return draw.assignment(world, SETTINGS)


@listed_in(EDITS)
def add_ground(world, draw):
    return partial(world.add_body, draw.choice(GROUNDS), motion=draw.of("static", "static", "kinematic"))


@listed_in(EDITS)
def add_body(world, draw):
    keywords = {"shape": draw.choice(SHAPES), "position": draw.place(), "motion": "dynamic"}
    return partial(world.add_body, **keywords | draw.keywords(COMPONENTS, 4))


@listed_in(EDITS)
def add_bodies(world, draw):
    count = draw.of(0, 2, 4, 6)
    shapes, places = [draw.choice(SHAPES) for _ in range(count)], [draw.place() for _ in range(count)]
    keywords = {"shape": shapes, "position": np.reshape(places, (-1, 3)), "motion": "dynamic"}
    return partial(world.add_bodies, **keywords | draw.keywords(COMPONENTS, 1))


def add_crowd(world, draw):
    """Add enough bodies for a step to use its threads."""
    places = np.indices((12, 12, 2)).reshape(3, -1).T * (0.55, 0.45, 0.3) + (-3, -2.5, 0.15)
    return partial(world.add_bodies, SOLIDS["box"], position=places, motion=draw.of("dynamic", "static"))


@listed_in(EDITS)
def remove(world, draw):
    bodies, joints = partial(draw.some, world.bodies), partial(draw.some, world.joints)
    return partial(world.remove, draw.of(bodies, joints, lambda: [joints(), bodies()])())


@listed_in(EDITS)
def assign_component(world, draw):
    return draw.assignment(draw.some(world.bodies), COMPONENTS)


@listed_in(EDITS)
def change_role(world, draw):
    """Change what decides whether a body is in a step, and in a tree."""
    names = "motion", "asleep", "lock", "mass", "trigger"
    return draw.assignment(draw.some(world.bodies), {name: COMPONENTS[name] for name in names})


@listed_in(EDITS)
def set_components(world, draw):
    if draw.chance(0.3):
        mask = np.array([draw.chance(0.3) for _ in range(len(world.bodies))], bool)
        return partial(world.bodies.set, mask, **draw.keywords(COMPONENTS, 3, world.bodies))
    bodies = draw.some(world.bodies)
    return partial(bodies.set, **draw.keywords(COMPONENTS, 3, bodies))


@listed_in(EDITS)
def push(world, draw):
    bodies, size = draw.some(world.bodies), draw.of(1, 100, 100, 3000)
    load, point = draw.each(bodies, lambda draw: draw.vector(size)), draw.of(None, draw.place())
    return draw.of(
        partial(bodies.apply_force, load, point, steps=draw.of(1, 5)),
        partial(bodies.apply_torque, load, steps=draw.of(1, 50)),
        partial(bodies.apply_impulse, load, point),
        partial(bodies.apply_angular_impulse, np.divide(load, 100)),
    )


@listed_in(EDITS)
def move(world, draw):
    bodies = draw.some(world.bodies[world.bodies.motion == "kinematic"])
    turn = draw.of(None, draw.rotation())
    return partial(bodies.move_to, draw.each(bodies, Draw.place), turn, steps=draw.of(1, 4, 60))


@listed_in(EDITS)
def add_joint(world, draw):
    a, b = draw.one(world.bodies), draw.one(world.bodies) if draw.chance(0.8) else None
    kind = joint_kind(draw, a.position.clip(-99, 99) + draw.vector(0.3))
    return partial(world.add_joint, kind, a, b, exact=draw.chance(0.6), **draw.keywords(JOINT_KEYWORDS, 2))


@listed_in(EDITS)
def add_chain(world, draw):
    bodies = world.bodies[-draw.randint(2, 5) :]
    draw.one(bodies[1:])
    kind = joint_kind(draw, bodies[1:].position.clip(-99, 99) + draw.vector(0.2))
    keywords = draw.keywords(JOINT_KEYWORDS, 1)
    return partial(world.add_joints, kind, bodies[1:], bodies[:-1], exact=draw.chance(0.7), **keywords)


@listed_in(EDITS)
def assign_to_joints(world, draw):
    return draw.assignment(
        draw.some(world.joints), JOINT_KEYWORDS | {"exact": FLAG, "armature": any_of(0, 1)}
    )


@listed_in(EDITS)
def work_an_axis(world, draw):
    joints = draw.some(axial_joints(world))
    if draw.chance(0.2):
        return partial(joints.apply_effort, draw.each(joints, any_of(0, 5, -80)), steps=draw.of(1, 7))
    if draw.chance(0.1):
        return partial(Assignment(joints, "limits"), LIMITS(draw))
    return draw.assignment(joints, AXIS_PROPERTIES)


@listed_in(EDITS)
def couple(world, draw):
    follower, leader = draw.some(axial_joints(world)), draw.one(axial_joints(world))
    if draw.chance(0.25):
        return partial(world.uncouple, follower)
    return partial(world.couple, follower, leader, draw.of(1, -0.5, 0), draw.of(0, 0.1))


@listed_in(EDITS)
def add_robot(world, draw):
    pose = draw.place(), draw.rotation()
    if draw.chance(0.5):
        return partial(world.add_mjcf, scratch_file(draw.of("crane.xml", "walker.xml")), *pose)
    flags = dict.fromkeys(["fixed_base", "self_collide", "exact", "velocity_limits"], FLAG)
    return partial(
        world.add_urdf, scratch_file("arm.urdf"), *pose, motor=MOTOR(draw), **draw.keywords(flags, 3)
    )


@listed_in(EDITS)
def work_a_robot(world, draw):
    robot = draw.one(world.robots)
    return draw.of(
        partial(Assignment(robot, "control"), [draw.uniform(-2, 2) for _ in robot.actuators]),
        partial(robot.reset, draw.of(None, *robot.keyframes)),
        draw.assignment(robot.joints, AXIS_PROPERTIES),
    )


@listed_in(EDITS)
def add_vehicle(world, draw):
    corners = draw.of([(0.3, 0.2), (0.3, -0.2), (-0.3, 0.2), (-0.3, -0.2)], [(0.3, 0), (-0.3, 0)])
    wheels = jostle.Wheel([(x, y, -0.2) for x, y in corners], 0.15, steers=draw.of(0, 1), drives=1)
    return partial(world.add_vehicle, draw.one(world.bodies), wheels, **draw.keywords(DRIVETRAIN, 1))


@listed_in(EDITS)
def work_a_vehicle(world, draw):
    vehicles = draw.of(world.vehicles, draw.one(world.vehicles))
    return draw.of(
        partial(vehicles.drive, draw.of(-1, 0, 1), draw.of(0, 0.4), draw.of(0, 0, 1)),
        draw.assignment(vehicles, DRIVETRAIN),
        draw.assignment(vehicles.wheels, WHEEL_PROPERTIES),
    )


@listed_in(EDITS)
def add_characters(world, draw):
    kind, place = draw.of((jostle.Character, draw.place()), (jostle.Characters, [draw.place(), draw.place()]))
    return partial(lambda *place, **more: kind(world, *place, **more), place, **draw.keywords(GAITS, 2))


@listed_in(EDITS)
def move_characters(world, draw):
    characters = draw.of(world.characters, draw.one(world.characters))
    return partial(characters.move, draw.vector(draw.of(3, 30)), jump=draw.of(0, 0, 4), fly=draw.chance(0.1))


@listed_in(EDITS)
def assign_to_characters(world, draw):
    characters = draw.of(world.characters, draw.one(world.characters))
    return draw.assignment(characters, GAITS | {"position": Draw.place, "velocity": Draw.vector})


# Steps.


def report(world):
    """All that a world tells only right after a step."""
    links = [link for robot in world.robots for link in robot.links[-2:] if link.body.alive]
    return world.events, world.contacts, [(link.contact_force, link.acceleration) for link in links]


def _step(world, count):
    world.step(count)
    return report(world) if count else None


@listed_in(STEPS)
def step(world, draw):
    return partial(lambda count: _step(world, count), draw.of(1, 1, 2, 5, 35))


@listed_in(STEPS)
def advance(world, draw):
    return partial(world.advance, draw.of(0.3, 1, 2.5) * world.dt)


@listed_in(STEPS)
def settle(world, draw):
    return partial(lambda: world.settle(3 * world.dt))


def _edit_rows(name, value, world, rows):
    getattr(rows, name)[(rows.a + rows.b) % 2 == 0] = value


@listed_in(STEPS)
def step_with_a_hook(world, draw):
    stage, name, value = draw.of(
        ("pairs", "enabled", False),
        ("contacts", "enabled", False),
        ("contacts", "friction", 0),
        ("contacts", "restitution", 0.9),
        ("contacts", "normal", (0, 0, 1)),
        ("contacts", "surface_velocity", (1, 0, 0)),
        ("contacts", "mass_scale", draw.of((0, 1), (1, 0), (0, 0), (2, 0.5))),
    )

    def run(value, count=draw.of(1, 3)):  # noqa: B008
        hook = world.on(stage)(partial(_edit_rows, name, value))
        try:
            return _step(world, count)
        finally:
            world.off(hook)

    return partial(run, value)


def run_stages(world, count):
    """Run the first so many stages of a step."""
    step, results = pipeline.build(world), []
    stages = [
        lambda: pipeline.broadphase(step),
        lambda: pipeline.narrowphase(step, results[0]),
        lambda: pipeline.solve(step, results[1]),
        lambda: pipeline.integrate(step),
        lambda: pipeline.export(step, world),
    ]
    for stage in stages[: count - 1]:
        results.append(stage())
    return results[1:]


@listed_in(STEPS)
def step_by_stages(world, draw):
    return partial(lambda: (run_stages(world, 6), report(world)))


# Calls that change nothing.


@listed_in(READS)
def abandon_a_step(world, draw):
    count = draw.randint(1, 5)
    return partial(lambda: run_stages(world, count))


def read_all(handle):
    readings = []
    for name in dir(type(handle)):
        if isinstance(getattr(type(handle), name), property) and name[0] != "_" and name != "contact_force":
            with contextlib.suppress(ValueError):  # Not every joint has every property.
                readings.append((name, getattr(handle, name)))
    return readings


@listed_in(READS)
def read_properties(world, draw):
    handle = draw.some(draw.of(world.bodies, world.joints, world.vehicles, world.characters))
    return partial(lambda: read_all(handle))


@listed_in(READS)
def look_up(world, draw):
    bodies = draw.some(world.bodies)
    return draw.of(
        partial(world.body, draw.of("a", "b", "☃", 3)),
        partial(world.joint, draw.of("a", "b", 1)),
        partial(world.select, [1, 5, 9], "skip"),
        partial(bodies.interpolated, 0.25),
        partial(bodies.velocity_at, draw.place()),
    )


@listed_in(READS)
def ask_a_robot(world, draw):
    robot = draw.one(world.robots)
    link = draw.one(robot.links)
    return draw.of(
        partial(lambda: read_all(link)),
        partial(robot.jacobian, link),
        partial(robot.mass_matrix),
        partial(robot.inverse_dynamics, 1),
        partial(robot.inverse_kinematics, link, draw.place()),
    )


@listed_in(READS)
def query(world, draw):
    makers = {"mask": any_of(1, 2), "triggers": FLAG, "ignore": lambda draw: draw.some(world.bodies)}
    shape, turn, at, way = draw.choice(SHAPES[:-1]), draw.rotation(), 2 * draw.place(), draw.direction()
    places = [draw.place() for _ in range(8)]
    call = draw.of(
        partial(world.cast_ray, at, way),
        partial(world.cast_ray_all, at, way, 9),
        partial(world.cast_rays, places, way),
        partial(world.cast_shape, shape, at, way, rotation=turn),
        partial(world.cast_shape, shape, at, draw.place() - at + 1e-3, 9),
        partial(world.closest, at),
        partial(world.closest_points, places, 2),
        partial(world.closest_to_shape, shape, at, turn),
        partial(world.overlap, shape, places[0], turn),
        partial(world.overlap_bounds, places[0], places[0] + 1),
        partial(world.render, (4, 3, 2), at / 9, width=8, height=6, samples=1),
    )
    return partial(call, **draw.keywords(makers, 1))
