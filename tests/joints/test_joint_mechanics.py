"""Every kind of joint, and all that acts along one, against closed-form mechanics."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Ball, Distance, Fixed, Generic, Hinge, Limit, Motor, Slider, Spring

G = 9.81
ORIGIN, X, Y, Z = np.zeros(3), *np.eye(3)
ASKEW = np.array([2, -3, 6]) / 7


class Bench:
    """A world in which every joint is solved one way: iteratively, or exactly."""

    def __init__(self, exact):
        self.world, self.exact = jostle.World(), exact

    def weightless(self):
        self.world.gravity = ORIGIN
        return self

    def body(self, position=ORIGIN, mass=2, inertia=0.25, **components):
        return self.world.add_body(None, position=position, mass=mass, inertia=[inertia] * 3, **components)

    def join(self, kind, a, b=None, **keywords):
        return self.world.add_joint(kind, a, b, exact=self.exact, **keywords)

    def run(self, seconds):
        self.world.step(round(seconds / self.world.dt))

    def trace(self, seconds, read):
        trail = []
        for _ in range(round(seconds / self.world.dt)):
            self.world.step()
            trail.append(read())
        return np.array(trail)

    def period(self, trail):
        """From the upward zero crossings."""
        i = np.flatnonzero((trail[:-1] < 0) & (trail[1:] >= 0))
        return np.diff(i + trail[i] / (trail[i] - trail[i + 1])).mean() * self.world.dt


@pytest.fixture(params=[False, True], ids=["iterative", "exact"])
def bench(request):
    return Bench(request.param)


@pytest.fixture(params=["hinge", "slider"])
def axis(request, bench):
    """Makes a joint with one free axis, on which the mass or the moment is 0.25."""

    def make(limits=None, motor=None, **keywords):
        kind = (
            Hinge(ORIGIN, ASKEW, limits, motor) if request.param == "hinge" else Slider(ASKEW, limits, motor)
        )
        return bench.weightless().join(kind, bench.body(mass=0.25), **keywords)

    return make


def angle_between(u, v):
    return math.atan2(np.linalg.norm(np.cross(u, v)), np.dot(u, v))


def turned(body, direction):
    return body.matrix[:3, :3] @ direction


# Kinds


def test_a_weld_carries_a_cantilever(bench):
    beam = bench.body(0.5 * X)
    weld = bench.join(Fixed(ORIGIN), beam)
    bench.run(1)
    assert beam.position == pytest.approx(0.5 * X, abs=0.002)
    assert weld.force == pytest.approx(2 * G * Z, abs=0.2)
    assert weld.torque == pytest.approx(-G * Y, abs=0.1)


def test_welded_bodies_fly_as_one(bench):
    a, b = bench.weightless().body(-X), bench.body(X)
    bench.join(Fixed(), a, b)
    a.apply_impulse(Y)
    bench.run(2)
    for body in a, b:
        assert body.angular_velocity == pytest.approx(-Z / (2 * 2.25), abs=0.005)
    assert a.velocity + b.velocity == pytest.approx(Y / 2, abs=1e-4)
    assert np.linalg.norm(a.position - b.position) == pytest.approx(2, abs=0.001)


def test_a_ball_joint_swings_a_conical_pendulum(bench):
    radius, drop = 0.6, 0.8
    rate = math.sqrt(G / drop)
    bob = bench.body((radius, 0, -drop), inertia=0.02, velocity=rate * radius * Y, angular_velocity=rate * Z)
    joint = bench.join(Ball(ORIGIN), bob)
    trail = bench.trace(5, lambda: bob.position)
    assert trail[:, 2] == pytest.approx(-drop, abs=0.01)
    assert bench.period(trail[:, 0]) == pytest.approx(math.tau / rate, rel=0.005)
    assert np.linalg.norm(joint.force) == pytest.approx(2 * G / drop, rel=0.02)


@pytest.mark.parametrize("heading", [0, 0.7, 4])
@pytest.mark.parametrize("cone", [0.3, 2])
def test_a_cone_stops_the_swing(bench, cone, heading):
    body = bench.weightless().body(angular_damping=2)
    bench.join(Ball(ORIGIN, Z, cone=cone), body)
    body.apply_torque((math.cos(heading), math.sin(heading), 0), steps=1000)
    swings = bench.trace(2.5, lambda: angle_between(turned(body, Z), Z))
    assert (swings.max(), swings[-1]) == pytest.approx((cone, cone), abs=0.01)


@pytest.mark.parametrize(("torque", "stop"), [(1, 0.9), (-1, -0.4)])
def test_a_twist_stops_at_its_limits(bench, torque, stop):
    body = bench.weightless().body()
    joint = bench.join(Ball(ORIGIN, ASKEW, cone=1, twist=(-0.4, 0.9)), body)
    body.apply_torque(torque * ASKEW, steps=1000)
    bench.run(2)
    assert Rotation.from_quat(body.rotation).as_rotvec() == pytest.approx(stop * ASKEW, abs=0.005)
    assert joint.torque == pytest.approx(-torque * ASKEW, abs=0.02)


def test_a_hinge_keeps_its_axis_through_many_turns(bench):
    wheel = bench.body()
    hinge = bench.join(Hinge(ORIGIN, ASKEW), wheel)
    hinge.velocity = 30
    wheel.apply_torque(np.cross(ASKEW, X), steps=1000)
    assert bench.trace(2, lambda: angle_between(turned(wheel, ASKEW), ASKEW)).max() < 0.002
    assert (hinge.position, hinge.velocity) == pytest.approx((60, 30), rel=0.005)


def test_a_slider_is_a_frictionless_ramp(bench):
    cart = bench.body()
    slider = bench.join(Slider(ASKEW), cart)
    bench.run(1)
    along = -G * ASKEW[2]
    assert (slider.position, slider.velocity) == pytest.approx((along / 2, along), rel=0.005)
    assert cart.position == pytest.approx(slider.position * ASKEW, abs=0.001)
    assert slider.force == pytest.approx(2 * (G * Z + along * ASKEW), abs=0.1)


def test_a_bead_slides_out_along_a_turning_rod(bench):
    rod, bead = bench.weightless().body(motion="kinematic", angular_velocity=2 * Z), bench.body(0.1 * X)
    bead.set(velocity=0.2 * Y, angular_velocity=2 * Z)
    slider = bench.join(Slider(X), bead, rod)
    bench.run(1)
    assert slider.position + 0.1 == pytest.approx(0.1 * math.cosh(2), rel=0.02)


def test_a_rod_pulls_and_pushes(bench):
    for side in -1, 1:
        weight = bench.body(side * 2 * Z)
        rod = bench.join(Distance(weight.position, ORIGIN), weight)
        bench.run(0.5)
        assert rod.position == pytest.approx(2, abs=0.001)
        assert rod.force == pytest.approx(2 * G * Z, abs=0.2)


def test_a_rope_is_slack_until_it_is_taut(bench):
    weight = bench.body(Z)
    rope = bench.join(Distance(Z, ORIGIN, (0, 2)), weight)
    bench.run(0.7)  # it has fallen through the other anchor
    assert weight.velocity[2] == pytest.approx(-0.7 * G, rel=1e-4)
    assert not rope.force.any()
    assert bench.trace(2, lambda: rope.position).max() < 2.005
    assert (rope.position, rope.force[2]) == pytest.approx((2, 2 * G), rel=0.01)


def test_a_spring_has_its_period_and_its_decay(bench):
    weight = bench.weightless().body(1.2 * X)
    spring = bench.join(Spring(weight.position, ORIGIN, stiffness=50, damping=0.8, length=1), weight)
    trail = bench.trace(6, lambda: spring.position - 1)
    period = math.tau / math.sqrt(25 - 0.2**2)
    assert bench.period(trail) == pytest.approx(period, rel=0.005)
    assert trail[270:330].max() == pytest.approx(0.2 * math.exp(-0.2 * 4 * period), rel=0.03)


def test_an_undamped_spring_keeps_swinging(bench):
    weight = bench.weightless().body(1.2 * X)
    spring = bench.join(Spring(weight.position, ORIGIN, stiffness=50, length=1), weight)
    assert bench.trace(10, lambda: spring.position - 1)[-80:].max() == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize("stiffness", [100, 1e4, 1e9])
def test_a_spring_sags_by_hookes_law(bench, stiffness):
    spring = bench.join(Spring(-Z, ORIGIN, stiffness, damping=30), bench.body(-Z))
    bench.run(3)
    assert spring.position - 1 == pytest.approx(2 * G / stiffness, rel=0.01, abs=2e-4)
    assert spring.force[2] == pytest.approx(2 * G, rel=0.01)


@pytest.mark.parametrize(
    ("limits", "rest"),
    [
        ({"x": (-1, 1), "y": (-1, 1), "z": (-1, 1)}, (1, -1, 1)),
        ({"x y z": (0, 1)}, ASKEW),
        ({"x y": (0, 1), "z": (0.5, 0.5)}, (2 / 13**0.5, -3 / 13**0.5, 0.5)),
        ({"x": Limit(0, 1, stiffness=40, damping=5), "y z": (0, 0)}, (1 + 2 * 2 / 40, 0, 0)),
    ],
    ids=["box", "sphere", "circle", "soft"],
)
def test_generic_limits_enclose_a_body(bench, limits, rest):
    bench.world.gravity = 7 * ASKEW
    body = bench.body()
    bench.join(Generic(ORIGIN, limits=limits), body, drag=6)
    bench.run(7)
    assert body.position == pytest.approx(rest, abs=0.002)


def test_a_generic_limit_on_the_whole_rotation(bench):
    body = bench.weightless().body()
    bench.join(Generic(ORIGIN, limits={"rx ry rz": (0, 0.8)}), body)
    body.apply_torque(ASKEW, steps=1000)
    bench.run(2)
    assert Rotation.from_quat(body.rotation).as_rotvec() == pytest.approx(0.8 * ASKEW, abs=0.005)


@pytest.mark.parametrize("free", range(3))
def test_a_generic_hinge_turns_about_any_of_its_axes(bench, free):
    names, frame = ["rx", "ry", "rz"], Rotation.from_rotvec(ASKEW)
    motors = {names.pop(free): Motor(velocity=5)}
    body = bench.body(0.3 * X)
    joint = bench.join(Generic(ORIGIN, frame, {"x y z": (0, 0), " ".join(names): (0, 0)}, motors), body)
    bench.run(2)
    assert joint.position == pytest.approx(10, rel=0.01)
    assert body.angular_velocity == pytest.approx(5 * frame.as_matrix()[:, free], abs=0.05)


def test_joined_bodies_collide_only_if_asked(bench):
    for collide, rest in (False, -1), (True, 1):
        place = 5 * collide * X
        base = bench.world.add_body(jostle.Box(1, 1, 1), position=place, motion="static")
        cube = bench.world.add_body(jostle.Box(1, 1, 1), position=place + 2 * Z)
        bench.join(Slider(Z, (-3, 0)), cube, base, collide=collide)
        bench.run(2)
        assert cube.position[2] == pytest.approx(rest, abs=0.005)


# What acts along an axis


@pytest.mark.parametrize(("speed", "stop"), [(3, 0.5), (-3, -0.2), (50, 0.5)])
def test_a_limit_stops_without_a_bounce(bench, axis, speed, stop):
    joint = axis((-0.2, 0.5))
    joint.velocity = speed
    trail = bench.trace(0.5, lambda: joint.position)
    assert (trail[np.abs(trail).argmax()], trail[-1]) == pytest.approx((stop, stop), abs=0.005)


def test_equal_limits_hold_away_from_zero(bench, axis):
    joint = axis((0.4, 0.4))
    bench.run(2)
    assert (joint.position, joint.velocity) == pytest.approx((0.4, 0), abs=0.001)


def test_a_soft_limit_gives_by_hookes_law(bench, axis):
    joint = axis(Limit(-0.2, 0.5, stiffness=20, damping=4))
    joint.apply_effort(3, steps=1000)
    bench.run(2)
    assert joint.position == pytest.approx(0.5 + 3 / 20, abs=0.001)


def test_efforts_add_up_and_run_out(bench, axis):
    joint = axis()
    joint.apply_effort(1, steps=30)
    joint.apply_effort(-0.25, steps=60)
    bench.run(2)
    assert joint.velocity == pytest.approx((0.5 - 0.25) / 0.25, rel=1e-3)


def test_an_effort_pushes_back_on_b(bench):
    a, b = bench.weightless().body(inertia=0.5), bench.body(inertia=2)
    hinge = bench.join(Hinge(ORIGIN, ASKEW), a, b)
    hinge.apply_effort(1, steps=60)
    bench.run(1)
    assert [*a.angular_velocity, *b.angular_velocity] == pytest.approx([*ASKEW * 2, *ASKEW * -0.5], abs=0.002)
    assert hinge.torque == pytest.approx(ASKEW, abs=0.01)


def test_friction_stops_at_a_steady_rate(bench, axis):
    joint = axis(friction=0.5)
    joint.velocity = 2
    bench.run(1.5)
    assert joint.position == pytest.approx(2**2 / (2 * 2), rel=0.01)
    assert joint.velocity == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("effort", "speed"), [(0.45, 0), (0.75, 1)])
def test_friction_holds_up_to_its_limit(bench, axis, effort, speed):
    joint = axis(friction=0.5)
    joint.apply_effort(effort, steps=60)
    bench.run(1)
    assert (joint.position, joint.velocity) == pytest.approx((speed / 2, speed), abs=0.005)


def test_friction_stops_a_ball_joint(bench):
    body = bench.weightless().body(angular_velocity=2 * Y)
    bench.join(Ball(ORIGIN), body, friction=0.5)
    bench.run(1.5)
    assert Rotation.from_quat(body.rotation).as_rotvec() == pytest.approx(Y, abs=0.01)


def test_drag_decays_a_speed(bench, axis):
    joint = axis(drag=0.5)
    joint.velocity = 2
    bench.run(1)
    assert joint.velocity == pytest.approx(2 * math.exp(-2), rel=0.01)


@pytest.mark.parametrize(("load", "speed"), [(-0.9, 2), (0.9, 2), (-1.25, 1)])
def test_a_motor_holds_its_speed_up_to_its_cap(bench, axis, load, speed):
    joint = axis(motor=Motor(velocity=2, max_force=1))
    joint.velocity = 2
    joint.apply_effort(load, steps=60)
    bench.run(1)
    assert joint.velocity == pytest.approx(speed, abs=0.01)


@pytest.mark.parametrize("cap", [math.inf, 5])
def test_a_motor_reaches_and_holds_its_target(bench, axis, cap):
    joint = axis(motor=Motor(target=0, max_force=cap))
    joint.apply_effort(2, steps=1000)
    for target in 1, -4:
        joint.target = target
        bench.run(6)
        assert (joint.position, joint.velocity) == pytest.approx((target, 0), abs=0.002)


def test_a_motor_spring_is_critically_damped(bench, axis):
    joint = axis(motor=Motor(target=1, stiffness=4))
    trail, time = bench.trace(2, lambda: joint.position), np.arange(1, 121) / 60
    assert trail == pytest.approx(1 - (1 + 4 * time) * np.exp(-4 * time), abs=0.01)


@pytest.mark.parametrize(("acceleration", "rate"), [(False, 2), (True, 0.5)])
def test_a_damped_motor_nears_its_speed(bench, axis, acceleration, rate):
    joint = axis(motor=Motor(velocity=3, damping=0.5, acceleration=acceleration))
    bench.run(1)
    assert joint.velocity == pytest.approx(3 * (1 - math.exp(-rate)), rel=0.01)


@pytest.mark.parametrize("inertia", [0.001, 0.01, 1])
@pytest.mark.parametrize(
    "law",
    [{"motor": Motor(target=0)}, {"motor": Motor()}, {"limits": (-1, 0)}],
    ids=["servo", "brake", "limit"],
)
def test_an_arm_is_held_out_against_gravity(bench, law, inertia):
    hinge = bench.join(Hinge(ORIGIN, Y, **law), bench.body(X, inertia=inertia))
    bench.run(1)
    assert hinge.position == pytest.approx(0, abs=0.005)
    assert hinge.anchor_a == pytest.approx(ORIGIN, abs=0.001)
    assert hinge.torque == pytest.approx(-2 * G * Y, abs=0.2)


def test_a_motor_spring_swings_an_arm_with_its_whole_inertia(bench):
    arm = bench.weightless().body(X, inertia=0.01)
    hinge = bench.join(Hinge(ORIGIN, Y, motor=Motor(stiffness=50, damping=0)), arm)
    hinge.position = 0.2
    trail = bench.trace(5, lambda: hinge.position)
    assert bench.period(trail) == pytest.approx(math.tau * math.sqrt(2.01 / 50), rel=0.01)


def test_critical_damping_counts_the_whole_inertia_of_an_arm(bench):
    arm = bench.weightless().body(X, inertia=0.01)
    hinge = bench.join(Hinge(ORIGIN, Y, motor=Motor(target=0.5, stiffness=50)), arm)
    trail = bench.trace(3, lambda: hinge.position)
    assert (trail.max(), trail[-1]) == pytest.approx((0.5, 0.5), abs=0.01)


def test_gears_share_a_torque(bench):
    wheels = bench.weightless().body(inertia=1), bench.body(X, inertia=0.25)
    leader, follower = (bench.join(Hinge(wheel.position, Z), wheel) for wheel in wheels)
    bench.world.couple(follower, leader, ratio=-2)
    leader.apply_effort(6, steps=120)
    bench.run(2)
    assert leader.velocity == pytest.approx(2 * 6 / (1 + 4 * 0.25), rel=0.005)
    assert follower.position == pytest.approx(-2 * leader.position, abs=0.005)


def test_a_falling_rack_turns_its_pinion(bench):
    rack, pinion = bench.join(Slider(Z), bench.body()), bench.join(Hinge(X, Y), bench.body(X))
    pinion.position = 1
    bench.world.couple(pinion, rack, ratio=4, offset=1)
    bench.run(1)
    assert rack.velocity == pytest.approx(-G * 2 / (2 + 16 * 0.25), rel=0.005)
    assert pinion.position == pytest.approx(4 * rack.position + 1, abs=0.005)


@pytest.mark.parametrize(("keyword", "load"), [("break_force", 2 * G), ("break_torque", G)])
@pytest.mark.parametrize("share", [0.8, 1.5])
def test_a_joint_breaks_above_its_strength(bench, keyword, load, share):
    beam = bench.body(0.5 * X)
    weld = bench.join(Fixed(ORIGIN), beam, **{keyword: share * load})
    bench.run(1)
    assert weld.alive == (share > 1) == len(bench.world.joints)
    assert beam.velocity[2] == pytest.approx(0 if share > 1 else -G, abs=0.5)


# Degenerate joints


def test_immovable_ends_stay_put_until_one_can_move(bench):
    a, b = bench.body(motion="static"), bench.body(X, motion="kinematic")
    kinds = Fixed(), Hinge(X, Y, (1, 2), Motor(velocity=1)), Spring(ORIGIN, X, 5, length=3)
    joints = [bench.join(kind, a, b) for kind in kinds]
    bench.run(0.2)
    assert not any([*a.position, *(b.position - X), *bench.world.joints.force.ravel()])
    bench.world.remove(joints[1:])
    a.motion = "dynamic"
    bench.run(0.5)
    assert joints[0].force == pytest.approx(2 * G * Z, abs=0.2)


@pytest.mark.parametrize(
    ("kind", "sag"),
    [
        (Distance(ORIGIN, ORIGIN), 0),
        (Distance(ORIGIN, ORIGIN, (0, 1)), 1),
        (Spring(ORIGIN, ORIGIN, 100, 30), 2 * G / 100),
    ],
    ids=["rod", "rope", "spring"],
)
def test_coincident_anchors(bench, kind, sag):
    weight = bench.body()
    bench.join(kind, weight)
    bench.run(3)
    assert weight.position == pytest.approx(-sag * Z, abs=0.002)


@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_hinge_may_repeat_a_bodys_lock(bench, offset):
    wheel = bench.body(offset * X, lock="y rx rz")
    hinge = bench.join(Hinge(ORIGIN, Y, motor=Motor(velocity=3)), wheel)
    bench.run(3)
    assert hinge.position == pytest.approx(9, rel=0.01)
    assert hinge.anchor_a == pytest.approx(ORIGIN, abs=0.001)


def test_a_slider_may_repeat_a_bodys_lock(bench):
    slider = bench.join(Slider((3, 0, -4)), bench.body(lock="y rx rz"))
    bench.run(1)
    assert slider.velocity == pytest.approx(0.8 * G, rel=0.005)


def test_a_closed_loop_moves_as_a_parallelogram(bench):
    left, right, bar = bench.body(-Z / 2), bench.body(X - Z / 2), bench.body(X / 2 - Z, velocity=2 * X)
    for anchor, a, b in (ORIGIN, left, None), (X, right, None), (-Z, bar, left), (X - Z, bar, right):
        bench.join(Hinge(anchor, Y), a, b)
    trail = bench.trace(3, lambda: [*bar.position, angle_between(turned(bar, X), X)])
    assert np.linalg.norm(trail[:, :3] - X / 2, axis=1) == pytest.approx(1, abs=0.003)
    assert trail[:, 3].max() < 0.005
    assert np.ptp(trail[:, 0]) > 0.5


def test_joints_work_far_from_the_origin(bench):
    far = np.array([6e5, 6e5, 5e3])
    bobs = [bench.body(place + X) for place in (ORIGIN, far)]
    for bob in bobs:
        bench.join(Hinge(bob.position - X, Y), bob)
    bench.run(2)
    assert bobs[1].position - far == pytest.approx(bobs[0].position, abs=0.001)


@pytest.mark.parametrize("kind", [Hinge(ORIGIN, ASKEW), Slider(ASKEW)], ids=["hinge", "slider"])
def test_a_spent_effort_leaves_no_trace(bench, kind):
    ends = []
    for each in bench, Bench(bench.exact):
        body = each.body(X)
        joint = each.join(kind, body)
        if each is bench:
            joint.apply_effort(0)
        each.run(1)
        ends.append([*body.position, *body.rotation, *body.velocity])
    assert ends[0] == ends[1]
