"""The six stages of a step. Called in this order, they are `world.step()` to the bit.

physics = pipeline.build(world)
pairs = pipeline.broadphase(physics)
contacts = pipeline.narrowphase(physics, pairs)
pipeline.solve(physics, contacts)
pipeline.integrate(physics)
pipeline.export(physics, world)
"""

# These functions take the names of the modules that hold their kernels, which are imported by now.
from jostle.pipeline.data.contact_arrays import Contacts, Pairs
from jostle.pipeline.stages import Step, broadphase, build, export, integrate, narrowphase, solve

__all__ = ["Contacts", "Pairs", "Step", "broadphase", "build", "export", "integrate", "narrowphase", "solve"]
