"""The timed scenes. Each is made from a scale, which multiplies its number of bodies.

A scene's docstring describes it at scale 1, and its check tells whether an engine simulated it sensibly.
"""

from benchmarks.suite.scenes.classic import city, hulls, net, pile, pyramid, pyramids, ragdolls, rays, tiny
from benchmarks.suite.scenes.everyday import (
    barrels,
    brawl,
    dozing,
    furniture,
    hail,
    landslide,
    rocks,
    tumbler,
)

CLASSIC = pyramid, pyramids, pile, hulls, net, ragdolls, city, tiny, rays
EVERYDAY = barrels, furniture, rocks, landslide, brawl, tumbler, hail, dozing
SCENES = {make.__name__: make for make in CLASSIC + EVERYDAY}
