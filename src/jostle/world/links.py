"""The links of a robot, in one world or in all those of a batch."""

from typing import Generic, TypeVar

from jostle.checks import Floats
from jostle.shapes.algebra import dot
from jostle.state.edit.arguments import NO_ARGUMENT
from jostle.state.edit.kinematics import read_matrices, read_origins, read_rotations, read_velocities
from jostle.state.storage.robots import LinkPlace
from jostle.world.attributes import Strict, brief
from jostle.world.batch_handles import BatchBodies
from jostle.world.bodies import MATRIX, QUATERNION, VECTOR, Body, Reals, packed_frame

Carrier = TypeVar("Carrier", Body, BatchBodies)


class _LinkHandle(Strict, Generic[Carrier]):
    """What `Link` and `BatchLink` share: a frame at a fixed pose on a body."""

    __slots__ = ("_body", "_frame", "_name", "_place")

    def __init__(self, name: str, body: Carrier, place: LinkPlace) -> None:
        self._name, self._place = name, place
        self._body: Carrier = body
        self._frame = packed_frame(place.position, place.rotation)

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._name

    @property
    def body(self) -> Carrier:
        """The body that carries it."""
        return self._body

    @property
    def position(self) -> Floats:
        """Where the link's origin is now, in m."""
        return self._body._read(read_origins, VECTOR, self._frame)  # type: ignore[no-any-return]

    @property
    def rotation(self) -> Floats:
        """Its orientation, as a quaternion `xyzw`."""
        return self._body._read(read_rotations, QUATERNION, self._frame)  # type: ignore[no-any-return]

    @property
    def matrix(self) -> Floats:
        """The 4 × 4 pose, which takes points from the link's axes to the world's."""
        return self._body._read(read_matrices, MATRIX, self._frame)  # type: ignore[no-any-return]

    @property
    def velocity(self) -> Floats:
        """The velocity of the link's origin, in m/s and world axes."""
        return self._body._read(read_velocities, VECTOR, NO_ARGUMENT, self._frame)  # type: ignore[no-any-return]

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
