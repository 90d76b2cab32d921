"""Record bouncing balls, then read the recording back and find how high each one rebounds."""

import numpy as np

import jostle
from jostle.demos import bounce

world = bounce()
with jostle.Recorder(world, "bounce.npz") as recorder:
    while world.time < 2.5:
        world.step()
        recorder.capture()

with np.load("bounce.npz") as recording:
    after_impact = recording["time"] > 1  # a fall of 4 m takes 0.9 s
    tops = recording["position"][after_impact, :, 2].max(axis=0)
    for name, top in zip(recording["name"], tops, strict=True):
        ball = world.body(name)
        print(f"restitution {ball.restitution:.1f}: rebounds {top - ball.shape.radius:.2f} m")
