"""Guesses a contact's first impulses from the poses alone.

This is how every contact starts without `warm_start`, and how a new one starts with it.
"""

from jostle.constants import COROTATION
from jostle.math import ZERO, cross, dot
from jostle.native import clamp, minimum, select
from jostle.pipeline.solver.contacts.records import ContactConstraint, PointRow
from jostle.pipeline.solver.contacts.rows import RowBuilder
from jostle.pipeline.solver.softness import Softness


def guess_load(softness: Softness, contact: ContactConstraint, point: PointRow) -> float:
    """Guess a point's normal impulse from its depth, since a soft contact at rest is a spring.

    Depth beyond `MAX_LOAD_DEPTH` is an overlap and not a load. So the guess grows no further there, and fades
    to zero between four and eight times that depth.
    """
    load, most = -point.gap * softness.stiffness, softness.max_load
    faded = clamp(minimum(load, 2 * most - load / 4), 0.0, most)
    return point.effective_mass * contact.indices.stiffness_share * faded


def guess_friction(builder: RowBuilder, load: float) -> list[float]:
    """The two tangent impulses with which a contact carries its load straight against gravity, if it can.

    Two bodies that turn together move on arcs, as on a turntable, and feel the centrifugal pull too.
    """
    a, b, contact = builder.a, builder.b, builder.contact
    relative = a.angular_velocity - b.angular_velocity
    turn_together = dot(relative, relative) < COROTATION * dot(a.angular_velocity, a.angular_velocity)
    centripetal = cross(a.angular_velocity, a.velocity) + cross(b.angular_velocity, b.velocity)
    pull = a.acceleration + b.acceleration - select(turn_together, centripetal, ZERO)
    slopes = [
        dot(pull, direction) / dot(pull, builder.manifold.normal)
        for direction in (contact.tangent, contact.bitangent)
    ]
    holds = slopes[0] * slopes[0] + slopes[1] * slopes[1] < contact.friction * contact.friction
    return [select(holds, load * slope, 0.0) for slope in slopes]
