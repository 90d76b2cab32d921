"""Makes the animation of the README: python docs/images/make.py"""

from pathlib import Path

import jostle
from jostle import demos

world = demos.tower()
camera = {"eye": (3, -14.5, 5.6), "target": (0.8, 0, 2.4), "width": 560, "height": 300, "samples": 12}
world.step(36)
with jostle.Recorder(world, Path(__file__).with_name("tower.gif"), **camera) as recorder:
    for _ in range(165):
        world.step()
        recorder.capture()
