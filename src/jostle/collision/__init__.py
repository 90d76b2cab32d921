"""The collision world: colliders in trees of bounding boxes, and the queries on them."""
