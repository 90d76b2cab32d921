"""Lists the pairs of bodies that a joint keeps from colliding, for the broadphase to drop."""

from jostle.geometry.bvh.sorting import sort_keys
from jostle.native import RETRY, kernel
from jostle.pipeline.build.records import Builder


@kernel
def list_jointed_pairs(builder: Builder) -> int:
    """The pairs of jointed bodies that do not collide."""
    apart, table = builder.contacts.jointed_pairs, builder.state.joints
    if not apart.reserve(len(table)) & builder.spare_keys.resize(len(table)):
        return RETRY
    apart.resize(0)
    for row in range(len(table)):
        joint = table[row]
        if joint.alive and not (joint.collide or joint.broken) and joint.b >= 0:
            apart.append(min(joint.a, joint.b) << 32 | max(joint.a, joint.b))
    sort_keys(apart, builder.spare_keys, 0, len(apart), 0, 63)
    return 0
