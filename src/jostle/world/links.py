"""The links of a robot, in one world or in all those of a batch."""

from typing import Generic, TypeVar

from jostle import checks
from jostle.checks import Floats
from jostle.shapes.algebra import dot, quaternion, stacked, vector
from jostle.state.edit.kinematics import pose_matrix
from jostle.state.storage.robots import LinkPlace
from jostle.world.attributes import Strict, brief
from jostle.world.batch_handles import BatchBodies
from jostle.world.bodies import Body, Reals

Carrier = TypeVar("Carrier", Body, BatchBodies)


class _LinkHandle(Strict, Generic[Carrier]):
    """What `Link` and `BatchLink` share: a frame at a fixed pose on a body."""

    __slots__ = ("_body", "_name", "_place")

    def __init__(self, name: str, body: Carrier, place: LinkPlace) -> None:
        self._name, self._place = name, place
        self._body: Carrier = body

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._name

    @property
    def body(self) -> Carrier:
        """The body that carries it."""
        return self._body

    def _pose(self) -> tuple[Floats, Floats]:
        """Compose the body's pose with the link's frame on it."""
        with self._body._selection.store.lock:
            origin, rotation = self._body.position, self._body.rotation
        turn, local = quaternion(rotation), self._place
        position = stacked(vector(origin) + turn.rotate(vector(local.position))).reshape(origin.shape)
        return position, stacked(turn * quaternion(local.rotation)).reshape(rotation.shape)

    @property
    def position(self) -> Floats:
        """Where the link's origin is now, in m."""
        return checks.frozen(self._pose()[0])

    @property
    def rotation(self) -> Floats:
        """Its orientation, as a quaternion `xyzw`."""
        return checks.frozen(self._pose()[1])

    @property
    def matrix(self) -> Floats:
        """The 4 × 4 pose, which takes points from the link's axes to the world's."""
        return checks.frozen(pose_matrix(*self._pose()))

    @property
    def velocity(self) -> Floats:
        """The velocity of the link's origin, in m/s and world axes."""
        with self._body._selection.store.lock:
            return self._body.velocity_at(self.position)

    @property
    def angular_velocity(self) -> Reals:
        """The spin, in rad/s and world axes."""
        return self._body.angular_velocity

    @property
    def acceleration(self) -> Floats:
        """The mean acceleration of the link's origin in the last step, in m/s² and world axes."""
        selection = self._body._selection
        with selection.store.lock:
            measured = selection.store.state.accelerations.view
            records = measured[measured["row"].searchsorted(selection.rows())]
        offset = dot(records["gradient"].swapaxes(1, 2), self._place.position)  # A `Mat3` holds columns.
        return self._body._reading(records["origin"] + offset)  # type: ignore[no-any-return]

    @property
    def contact_force(self) -> Floats:
        """The mean force of contacts on the link's own colliders in the last step, in N and world axes."""
        selection = self._body._selection
        with selection.store.lock:
            selection.rows()
            forces = selection.store.contact_forces(selection.ids, self._place.parts)
        return self._body._reading(forces)  # type: ignore[no-any-return]


class Link(_LinkHandle[Body]):
    """A link of a robot: a frame on a body. Links that are fixed to each other share their body."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<Link {self._name!r}{f' at {brief(self.position)}' if self._body.alive else ', removed'}>"


class BatchLink(_LinkHandle[BatchBodies]):
    """A `Link` in every world of a batch. Its readings have a leading world axis."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<BatchLink {self._name!r} in {len(self._body)} worlds>"
