"""Every limit and tolerance of the engine, in one place."""

# Arguments and shapes

UNIT_TOLERANCE = 1e-6  # a quaternion whose length is this close to 1 is stored untouched
MIN_SIZE = 1e-6  # m; from here to MAX_SIZE, inertia (size⁵) and its inverse fit a float32
MAX_SIZE = 1e6  # m; also bounds the coordinates of vertices and parts
COPLANAR_TOLERANCE = 1e-6  # of a hull's extent: faces this flat merge, as after rounding to float32
MAX_HULL_VERTICES = 30_000
MAX_TRIANGLES = 2**25  # in one mesh or height field
MAX_COMPOUND_PARTS = 2**16  # nested ones included
MAX_COMPOUND_DEPTH = 32

# How two materials' friction or restitution becomes one. Where two bodies differ, the later mode wins.
COMBINE_MODES = ("geometric", "multiply", "max", "min", "mean")

# Collision detection

FAR = 1e30  # m; stands for "no such distance", and stays finite under addition
ENDLESS = 1e15  # m; how far a plane reaches. Its square fits a float32
MAX_TREE_DEPTH = 48
SLOP = 1e-4  # m; differences of distance that do not matter

# Scene files

MAX_FILE_BYTES = 2**31  # a scene with the buffers that its colliders use
MAX_FILE_NODES = 1_000_000
MAX_FILE_NUMBER = 1e15
EVEN_SCALE_TOLERANCE = 1e-5  # relative: scales this close are equal, and shear this slight is none
ENDLESS_SHEET_SIZE = 1e4  # m; of a two-sided or half-bounded plane, which has to be a mesh
