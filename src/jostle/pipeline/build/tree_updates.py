"""Updates a tree from what changed. Leaves keep their exact boxes, so no result depends on it."""

from jostle.collision.collider import DYNAMIC_TREE, Collider
from jostle.collision.world import UPDATED, BodyTree, CollisionWorld
from jostle.constants import FAR, MAX_TREE_DEPTH
from jostle.geometry.bvh.tree import ARITY, Node
from jostle.math import Vec3
from jostle.native import RETRY, kernel, lane_bits, reciprocal, select, smallest_lane, trailing_zeros
from jostle.pipeline.build.records import Builder


def _nearest_child(node: Node, center: Vec3) -> int:
    """The child whose center is nearest to a point.

    By the usual measure, which is the growth of area, a huge floor would attract every leaf.
    """
    apart = abs(node.children.bounds.center - center)
    distance = select(node.children.link != 0, apart.x + apart.y + apart.z, FAR)
    return trailing_zeros(lane_bits(distance == smallest_lane(distance)) | 1 << ARITY - 1)


@kernel
def _set_leaf(bodies: BodyTree, collider: Collider, row: int, place: int) -> None:
    """Put a collider at a place, and refit the boxes above it."""
    collider.place = place
    bodies.leaf(place).bounds = collider.bounds
    bodies.leaf(place).link = ~row
    node = bodies.tree.nodes[place // ARITY]
    while node.parent >= 0:
        bodies.leaf(node.parent).bounds = node.bounds()
        node = bodies.tree.nodes[node.parent // ARITY]


@kernel
def _insert(collision: CollisionWorld, bodies: BodyTree, row: int) -> None:
    """Find a place for a collider that is new in the tree."""
    collider, nodes = collision.colliders[row], bodies.tree.nodes
    index = bodies.tree.roots[collider.world]
    nearest = _nearest_child(nodes[index], collider.bounds.center)
    while nodes[index].child(nearest).link > 0:
        index = nodes[index].child(nearest).link
        nearest = _nearest_child(nodes[index], collider.bounds.center)
    node = nodes[index]
    empty = lane_bits(node.children.link == 0)
    if empty:
        _set_leaf(bodies, collider, row, index * ARITY + trailing_zeros(empty))
    elif node.depth + 1 >= MAX_TREE_DEPTH:
        bodies.stale = True
    else:  # a new node takes the nearest leaf's place, and holds both
        neighbor, fresh = ~node.child(nearest).link, nodes.claim(1)
        nodes[fresh].clear(index * ARITY + nearest, node.depth + 1)
        node.child(nearest).link = fresh
        _set_leaf(bodies, collision.colliders[neighbor], neighbor, fresh * ARITY)
        _set_leaf(bodies, collider, row, fresh * ARITY + 1)


@kernel
def update_tree(builder: Builder, index: int, after_step: int) -> int:
    """Bring a tree up to date, or mark it stale once a rebuild is the better buy.

    After a step every moving body has moved. Otherwise only the changed ones have.
    """
    collision = builder.collision
    bodies = collision.trees[index]
    rows = builder.dynamics.rows if index == DYNAMIC_TREE and after_step else builder.state.changed
    if not bodies.tree.nodes.reserve(len(bodies.tree.nodes) + len(rows)):
        return RETRY
    for i in range(len(rows)):
        collider = collision.colliders[rows[i]]
        if collider.tree != index or bodies.holds(collider):
            continue
        moved = 1.0
        if collider.place >= 0:
            old, new = bodies.leaf(collider.place).bounds, collider.bounds
            moved = abs(new.center - old.center).largest() * reciprocal(2 * new.half.largest())
        if moved < 1:
            bodies.wear += moved
            _set_leaf(bodies, collider, rows[i], collider.place)
        else:
            if collider.place >= 0:
                bodies.vacate(collider.place)
            else:
                bodies.wear += 1.0
            _insert(collision, bodies, rows[i])
        bodies.last_update = max(bodies.last_update, UPDATED)
        if bodies.stale or bodies.is_worn(0 if after_step else len(builder.dynamics.rows)):
            bodies.stale = True
            return 0
    if index != DYNAMIC_TREE:
        bodies.last_update = max(bodies.last_update, UPDATED)
    bodies.outdated = False
    return 0
