"""Draws stages.png: what each stage of one step gives, for a flat heap. Needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Circle, Polygon, Rectangle
from scipy.spatial.transform import Rotation

import jostle
from jostle import pipeline

rng = np.random.default_rng(3)
world = jostle.World()
world.add_body(jostle.Plane())
world.add_bodies(jostle.Box(1, 2, 20), position=[(-3.5, 0, 0), (3.5, 0, 0)], motion="static")
shapes = [jostle.Box(0.9, 1, 0.7) if i % 3 else jostle.Sphere(0.45) for i in range(30)]
places = [(i % 5 * 1.15 - 2.3 + rng.uniform(-0.1, 0.1), 0, 1 + i // 5 * 1.3) for i in range(30)]
turns = Rotation.from_euler("y", rng.uniform(0, 3, (30, 1)))
bodies = world.add_bodies(shapes, position=places, rotation=turns, lock="y rx rz")
world.step(300)

physics = pipeline.build(world)
pairs = pipeline.broadphase(physics)
contacts = pipeline.narrowphase(physics, pairs)
pipeline.solve(physics, contacts)
inside = world._driver.physics  # trees and colors are not public
centers = world.bodies.position[:, ::2]

titles = "build: a tree of boxes", "broadphase: pairs", "narrowphase: contacts", "solve: colors"
figure, panels = plt.subplots(1, 4, figsize=(12, 3.1), layout="constrained")
for panel, title in zip(panels, titles, strict=True):
    panel.set(title=title, xlim=(-3.3, 3.3), ylim=(-0.3, 5.5), aspect=1, xticks=[], yticks=[])
    for body in bodies:
        corners = np.array([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)]) * (0.45, 0, 0.35)
        outline = (Rotation.from_quat(body.rotation).apply(corners) + body.position)[:, ::2]
        patch = (
            Circle(body.position[::2], 0.45) if isinstance(body.shape, jostle.Sphere) else Polygon(outline)
        )
        panel.add_patch(patch).set(facecolor="0.92", edgecolor="0.7")

for node in inside.collision.trees[1].tree.nodes.view["children"]:
    for lane in np.flatnonzero(node["link"]):
        low, high = node["bounds"][:, ::2, lane]
        style = {"edgecolor": "C3", "linewidth": 1.6} if node["link"][lane] > 0 else {"edgecolor": "C0"}
        panels[0].add_patch(Rectangle(low, *(high - low), fill=False, **{"linewidth": 0.6} | style))
for a, b in zip(pairs.a, pairs.b, strict=True):
    if a > 2:
        panels[1].plot(*centers[[a, b]].T, "C0.-", linewidth=1)
panels[2].quiver(*contacts.point[:, ::2].T, *contacts.normal[:, ::2].T, color="C3", scale=18, width=0.006)
panels[2].plot(*contacts.point[:, ::2].T, "k.", markersize=4)
for number, (first, stop, *_) in enumerate(inside.solver.colors.view["starts"].tolist()):
    seats = inside.solver.seats.view[8 * first : 8 * stop]
    for manifold in inside.narrowphase.manifolds.view[seats["item"]]:
        if manifold["a"] > 2:
            panels[3].plot(*centers[[manifold["a"], manifold["b"]]].T, color=f"C{number}", linewidth=3)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)
