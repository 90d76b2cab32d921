"""Lists the pairs of bodies that a joint keeps from colliding, for the broadphase to drop."""

from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.native import RETRY, kernel
from jostle.pipeline.build.records import Builder
from jostle.pipeline.build.trees import list_exact_joints
from jostle.pipeline.data.keys import pair_key


@kernel
def list_jointed_pairs(builder: Builder) -> int:
    """List their keys in order, and the exact joints too. Both lists hold until the joints change."""
    jointed, table = builder.contacts.jointed_pairs, builder.state.joints
    if not jointed.reserve(len(table)) & builder.spare_keys.resize(len(table)):
        return RETRY
    jointed.resize(0)
    for row in range(len(table)):
        joint = table[row]
        if joint.alive and not (joint.collide or joint.broken) and joint.b >= 0:
            jointed.append(pair_key(min(joint.a, joint.b), max(joint.a, joint.b)))
    sort_keys(jointed, builder.spare_keys, 0, len(jointed), 0, 63)
    return 0 if list_exact_joints(builder) else RETRY
