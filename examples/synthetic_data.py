"""Make labeled training pictures: drop random objects in 16 worlds, and photograph each from a random side.

It writes synthetic_data.npz, with color, depth and id images, the cameras and the objects' poses.
"""

import numpy as np
from scipy.spatial.transform import Rotation

import jostle

WORLDS = 16
random = np.random.default_rng(0)

world = jostle.World()
world.add_body(jostle.Plane())
shapes = [jostle.Box(0.12, 0.08, 0.05), jostle.Cylinder(0.035, 0.12), jostle.Cone(0.05, 0.1)] * 2
objects = world.add_bodies(shapes, rolling_friction=0.05)

batch = jostle.Batch(world, WORLDS)
size = WORLDS, len(objects)
heights = 0.15 + 0.2 * np.arange(len(objects))
batch[objects].set(
    position=np.dstack([*random.normal(0, 0.06, (2, *size)), np.broadcast_to(heights, size)]),
    rotation=Rotation.random(WORLDS * len(objects), random).as_quat().reshape(*size, 4),
    scale=random.uniform(0.8, 1.2, size),
    friction=random.uniform(0.4, 1, size),
    color=random.uniform(0.1, 1, (*size, 3)),
)
batch.settle(max_seconds=5)

angles = random.uniform(0, 2 * np.pi, WORLDS)
eyes = np.column_stack([0.6 * np.cos(angles), 0.6 * np.sin(angles), random.uniform(0.5, 0.8, WORLDS)])
images = batch.render(eyes, target=(0, 0, 0), width=160, height=120)
np.savez_compressed(
    "synthetic_data.npz",
    color=images.color,
    depth=images.depth,
    body=images.body,
    intrinsics=images.intrinsics,
    camera_pose=images.pose,
    object_pose=batch[objects].matrix,
    object_scale=batch[objects].scale,
)
seen = (images.body[..., None] == objects.ids).any(axis=(1, 2))
print(f"Wrote {WORLDS} pictures to synthetic_data.npz. They show {seen.sum()} of {seen.size} objects.")
