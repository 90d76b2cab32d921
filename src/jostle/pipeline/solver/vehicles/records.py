"""What the solver keeps of the vehicles during a step."""

from jostle.math import Vec3
from jostle.native import Array, LazyKernel, Record, kernel
from jostle.state.schema.vehicle import EngineMotion, WheelMotion


class WheelHit(Record):
    """Where a cast of a wheel met a body."""

    normal: Vec3  # out of that body, in world axes
    row: int  # −1 if it met nothing
    depth: float  # m; the compression of the suspension there or, for a wall, the overlap
    rise: float  # m by which that would grow in the step, if the surface were flat
    friction: float  # This and the rest are of the surface.
    static_friction: float
    combine: int


class WheelRow(Record):
    """A direction in which a wheel pushes the chassis, and the ground back."""

    direction: Vec3
    impulse: float  # of the substep
    angular: Vec3  # the angular Jacobian of the chassis
    response: float  # the inverse of the effective mass
    ground_angular: Vec3
    speed: float  # from coasting


class TireRow(WheelRow):
    """A row that turns with the chassis from substep to substep."""

    middle: Vec3  # its direction halfway through the step
    spin_speed: float  # the part of `speed` that is from the bodies' turning
    turn_rate: Vec3  # of its direction
    lean: float  # how much of its impulse the suspension bears in place of the normal force


class WheelContact(Record):
    """The body that some rows of a wheel push against."""

    arm: Vec3  # from the chassis' center of mass to the point
    slot: int  # 0 unless that body is dynamic
    ground_arm: Vec3
    exists: bool


class WheelConstraint(Record):
    """A wheel in the solver."""

    motion: WheelMotion
    axle: Vec3  # in chassis axes
    start: WheelHit  # of the ground, as the step begins
    end: WheelHit  # likewise as it ends, if the bodies coast
    firm: WheelHit  # like `start`, but of bodies that cannot be moved
    obstacle: WheelHit  # of something too steep to roll onto

    ground: WheelContact
    strut: WheelRow  # Its speed is that at which the suspension extends.
    along: TireRow
    across: TireRow
    floor: WheelContact  # the firm ground, if the wheel is on something loose that lies above it
    floor_row: WheelRow  # like `strut`
    wall: WheelContact
    wall_row: WheelRow

    # The suspension.
    first_compression: float  # m, as the step begins
    secant: float  # 1 / the cosine between the normal and the chassis' up
    preload: float  # N, at rest
    stiffness: float  # N/m
    bar_stiffness: float
    gain: float  # the impulse that answers a unit of speed
    rest_impulse: float  # that the spring gives in this substep, if the strut stands still
    max_impulse: float
    spring_impulse: float
    bump_impulse: float
    clearance: float  # m by which the ground holds the wheel above the floor
    wall_gap: float  # m

    # The tire and the wheel.
    velocity: Vec3  # of the chassis' center of mass over the ground, halfway through the step
    drift: Vec3  # m/s² by which that changes where the ground turns
    sticking: Vec3  # the coefficients of friction along and across; the third is not used
    sliding: Vec3
    inverse_inertia: float
    drive_share: float
    previous_spin: float  # as the last substep began
    brake_impulse: float
    differential_impulse: float


class ActiveVehicle(Record):
    """A vehicle whose chassis moves in this step."""

    index: int  # in the vehicle table
    slot: int
    first: int  # of its wheels, in their table
    stop: int
    first_pair: int  # the first of its entries in `VehicleSolver.pairs`, or −1
    next: int  # the next vehicle of its partition, or −1
    has_links: bool  # Its chassis, or a body that a wheel touches, is a link of an articulation.
    engine: EngineMotion
    ratio: float  # of the gear; negative in reverse
    drive_response: float  # the spin of the differential that a unit impulse on it gives
    drive_impulse: float
    max_drive_impulse: float


class NearBody(Record, padding=4):
    """An item in a vehicle's list of the bodies that its wheels may reach."""

    row: int
    next: int  # or −1


class WheelEdge(Record, padding=4):
    """A dynamic body under a wheel, which must be in the island and the partition of the chassis."""

    chassis: int  # slots
    ground: int
    force: float  # N that it has to bear


class LinkImpulse(Record):
    """What wheels do to a link of an articulation in a substep."""

    linear: Vec3
    is_used: bool
    angular: Vec3  # about its center of mass


class VehicleSolver(Record):
    """The vehicles of a step."""

    active: Array[ActiveVehicle]
    wheels: Array[WheelConstraint]  # by row of the wheel table
    active_at: Array[int]  # by slot, or −1
    pairs: Array[NearBody]
    edges: Array[WheelEdge]
    on_links: Array[LinkImpulse]  # by slot; empty unless a wheel acts on a link
    first_in: Array[int]  # by partition: its first vehicle, or −1

    find: LazyKernel
    solve: LazyKernel

    def clear(self) -> None:
        """Make this a step with no vehicles."""
        self.active.resize(0)
        self.edges.resize(0)
        self.on_links.resize(0)

    @kernel
    def act_on_link(self, slot: int) -> bool:
        """Whether a body is a link that has wheels, or that a wheel touches."""
        return len(self.on_links) > 0 and self.on_links[slot].is_used
