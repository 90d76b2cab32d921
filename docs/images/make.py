"""Makes the animation of the README: python docs/images/make.py"""

from pathlib import Path

import jostle
from jostle import demos

world = demos.tower()
camera = {"eye": (3.5, -14.5, 5.6), "target": (1.4, 0, 2.5), "width": 600, "height": 340, "samples": 24}
world.step(30)
with jostle.Recorder(world, Path(__file__).with_name("tower.gif"), **camera) as recorder:
    for _ in range(190):
        world.step()
        recorder.capture()
