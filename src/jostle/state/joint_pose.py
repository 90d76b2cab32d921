"""Measures a joint in a kernel, in float64: where its two frames stand, and its coordinates."""

from dataclasses import dataclass

from jostle.geometry.joint_axes import DISTANCE, RX, distance, is_linear, swing, twist
from jostle.math import IDENTITY, UNIT_AXES, ZERO, Quat, Vec3, dot
from jostle.math.spatial import Spatial
from jostle.native import Array, double, kernel, maximum, select
from jostle.state.schema.body import BodyState
from jostle.state.schema.joint import JointState


@dataclass(frozen=True)
class JointPose:
    """How a joint stands. Its anchor is from any origin, which its wrenches are then about."""

    anchor_a: Vec3
    frame_b: Quat
    offset: Vec3  # of a's anchor, in frame b
    rotation: Quat  # of frame a, in frame b

    @staticmethod
    def between(anchor_a: Vec3, frame_a: Quat, anchor_b: Vec3, frame_b: Quat) -> "JointPose":
        """From the two frames in the world."""
        back = frame_b.inverse()
        return JointPose(anchor_a, frame_b, back.rotate(anchor_a - anchor_b), back * frame_a)

    def wrench(self, axis: int, gradient: Vec3) -> Spatial:
        """A unit effort along an axis, as it acts on a.

        Its dot product with a's twist from b is the speed.
        """
        direction, zero = self.frame_b.rotate(gradient), double(ZERO)
        torque, force = select(is_linear(axis), (zero, direction), (direction, zero))
        return Spatial.wrench(torque, force, self.anchor_a)


def unit_rotation(rotation: Quat) -> Quat:
    """A stored rotation in float64. It is so nearly of unit length that one Newton step normalizes it."""
    vector, w = double(rotation.vector), double(rotation.w)
    scale = 1.5 - 0.5 * dot(vector, vector, w * w)
    return Quat.of(vector * scale, w * scale)


def frame_of(
    bodies: Array[BodyState], row: int, anchor: Vec3, frame: Quat, origin: Vec3
) -> tuple[Vec3, Quat]:
    """A joint's anchor and frame on a body, in the world. A row of −1 is the world itself."""
    body = bodies[maximum(row, 0)]
    position, rotation = select(row < 0, (ZERO, IDENTITY), (body.position, body.rotation))
    rotation = unit_rotation(rotation)
    return position - origin + rotation.rotate(anchor), rotation * unit_rotation(frame)


@kernel
def pose_of(bodies: Array[BodyState], joint: JointState, origin: Vec3) -> JointPose:
    """How a joint stands in the state."""
    anchor_a, frame_a = frame_of(bodies, joint.a, joint.anchor_a, joint.frame_a, origin)
    anchor_b, frame_b = frame_of(bodies, joint.b, joint.anchor_b, joint.frame_b, origin)
    return JointPose.between(anchor_a, frame_a, anchor_b, frame_b)


def center_of(body: BodyState, origin: Vec3) -> Vec3:
    """A body's center of mass, from an origin."""
    return body.position - origin + double(body.rotation).rotate(double(body.center_of_mass))


@kernel
def twist_of(bodies: Array[BodyState], row: int, origin: Vec3) -> Spatial:
    """The twist of a body in the state. The world, which is row −1, has none."""
    body = bodies[max(row, 0)]
    spin, velocity = select(row < 0, (ZERO, ZERO), (body.angular_velocity, body.velocity))
    return Spatial.twist(double(spin), double(velocity), center_of(body, origin))


@kernel
def measure_axis(pose: JointPose, joint: JointState, axis: int, angles: Vec3) -> tuple[float, Spatial]:
    """Any of a joint's eight coordinates, and its `wrench`. `angles` are the last ones known."""
    if axis < RX:
        value, gradient = pose.offset[axis], double(UNIT_AXES[axis])
    elif axis < DISTANCE:
        value, gradient = twist(pose.rotation, axis - RX, angles[axis - RX])
    elif axis == DISTANCE:
        value, gradient = distance(pose.offset, joint.distance_axes)
    else:
        value, gradient = swing(pose.rotation, joint.swing_axes)
    return value, pose.wrench(axis, gradient)
