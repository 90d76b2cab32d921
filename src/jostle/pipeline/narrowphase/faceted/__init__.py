"""Hulls and meshes against hulls, boxes and round shapes: eight at a time, in float32.

Pairs are laid on a `Bench` until it is full, and then go through these steps together:

1. `listing`: each pair becomes one *trial*, or one for each triangle that is near.
2. `measuring`: each trial gets its normal, its gap and the two faces that meet.
3. `ordering`: the trials of a pair are made into patches, by the rules of `surfaces`.
4. `writing`: the faces are clipped, and four points of each patch make a manifold.

Whatever is too fast, too large or in doubt is left to the general path.
"""
