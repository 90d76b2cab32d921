"""Stage 2: from the trees of bounding boxes to the pairs of bodies that may touch."""
