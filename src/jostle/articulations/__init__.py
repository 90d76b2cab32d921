"""Trees of bodies in reduced coordinates: their kinematics, and Featherstone's algorithms on them.

A tree is read from the poses and velocities of its bodies, and is never stored. Everything is in float64,
in world axes and about one origin, so no pass along a tree needs a change of frame.
"""
