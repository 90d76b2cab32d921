"""Every limit and tolerance of the engine, in one place."""

import math

# Arguments and shapes

UNIT_TOLERANCE = 1e-6  # a quaternion whose length is this close to 1 is stored untouched
MIN_SIZE = 1e-6  # m; from here to MAX_SIZE, inertia (size⁵) and its inverse fit a float32
MAX_SIZE = 1e6  # m; also bounds the coordinates of vertices and parts
MAX_DETAIL = 8  # of a tessellation; a sphere then has a million triangles
COPLANAR_TOLERANCE = 1e-6  # of a hull's extent: faces this flat merge, as after rounding to float32
MAX_HULL_VERTICES = 30_000
MAX_TRIANGLES = 2**25  # in one mesh or height field
MAX_COMPOUND_PARTS = 2**16  # nested ones included
MAX_COMPOUND_DEPTH = 32

# Building a hull

MIN_HULL_THICKNESS = 4 * COPLANAR_TOLERANCE  # of its extent, as 2 × volume / area; less is a rounded plane
HULL_GRID_CELLS = 2.0**36  # along its extent; on a finer grid, exact orientation tests overflow an int64
HULL_PRIORITY_RATIO = 16.0  # a corner that protrudes so many times less than another is added after it
HULL_PRIORITIES = 4  # So many ratios below COPLANAR_TOLERANCE is one cell, where all is rounding.
HULL_FACE_ROOM = 4 * MAX_HULL_VERTICES  # at first: twice the triangles of the largest hull
MAX_KEPT_HULL_POINTS = 4096  # the memory for up to so many, about 3 MB, is kept for the next hull

# Splitting a moving mesh into hulls. Lengths are shares of its longest side.

CONVEX_ENOUGH = 0.015  # a mesh that lies this close under all of its hull is not split
SPLIT_CONCAVITY = 0.035  # a piece with a deeper dent is cut again
SMALL_HOLE = 0.02  # of the surface's area: a smaller hole is a flaw, and a larger one an opening
SPLIT_VOXELS = 30  # along the longest side, in the shell around a mesh that is not watertight
MAX_PIECES = 32
MAX_PIECE_VERTICES = 32
NEGLIGIBLE_VOLUME = 0.002  # of all pieces: two merge in any case if that adds less
MAX_SPLIT_TRIANGLES = 12_000  # a mesh with more is simplified first
MAX_SPLIT_SECONDS = 180

# Components and settings. Within these limits, each number and its inverse are finite as a float32.

MAX_POSITION = 1e12  # m along any axis
MAX_SPEED = 1e9  # m/s or rad/s along any axis; also bounds gravity, in m/s²
MAX_FORCE = 1e30  # N or N m along any axis; also bounds impulses
MAX_SCALE = 1e6
MAX_COEFFICIENT = 1e6  # friction, restitution, damping and gravity_scale
DENSITY = 1000.0  # kg/m³, unless given
MIN_DENSITY, MAX_DENSITY = 1e-9, 1e12  # kg/m³
MIN_MASS, MAX_MASS = 1e-18, 1e24  # kg
MIN_INERTIA, MAX_INERTIA = 1e-30, 1e36  # kg m²
SYMMETRY_TOLERANCE = 1e-5  # of its diagonal: how far a given inertia may be from its transpose
MIN_DT, MAX_DT = 1e-9, 1e3  # s
MAX_ITERATIONS = 1024  # substeps in a step, and iterations in a substep
MAX_STEPS = 2**31 - 1  # in one call, and for which one force or move lasts
MAX_CATCH_UP = 0.25  # s that `advance` simulates by default. Longer frames would feed on each other.
STEP_ROUNDING = 1e-9  # of a step; time that falls short of a step by less is one, but for rounding
MAX_THREADS = 1024  # that may be asked for
MAX_POOL = 64  # that are used
FORK_POLL_SECONDS = 0.002  # how often a fork looks whether the thread that steps a world has paused
MAX_WORLDS = 2**20  # in a batch
MAX_JOINTS = 2**24
MAX_GAIN = 1e18  # a joint's stiffness, damping, friction and drag
MAX_IMPEDANCE = 0.9999  # of a soft limit; at 1 it would be rigid
MAX_CONSTRAINTS = (
    2**26
)  # manifolds and joints in one step; with the bodies, their solver bodies × 8 fit an int32
MAX_BODIES = 2**27  # a row × 8 fits an int32

# Default settings

GRAVITY = (0.0, 0.0, -9.81)  # m/s²
DT = 1 / 60  # s
SUBSTEPS = 8
MIN_SUBSTEP_RATE = 30  # Hz; a contact gives by about g h², so longer substeps would sink into the ground
ITERATIONS = 1
CONTACT_MARGIN = 0.02  # m
BOUNCE_THRESHOLD = 0.5  # m/s
PUSH_SPEED = 1.0  # m/s
SLEEP_SPEED = 0.05  # m/s

# How two materials' friction or restitution becomes one. Where two bodies differ, the later mode wins.
COMBINE_MODES = ("geometric", "multiply", "max", "min", "mean")

# Collision detection

FAR = 1e30  # m; stands for "no such distance", and stays finite under addition
ENDLESS = 1e15  # m; how far a plane reaches. Its square fits a float32
MAX_TREE_DEPTH = 48
SLOP = 1e-4  # m; differences of distance that do not matter
ONE_WAY_COSINE = 0.05  # A normal that leans less toward `one_way` is of the body's side, which stops nothing.
ONE_WAY_DEPTH = 0.1  # of its radius, up to CONTACT_MARGIN; a body that is sunk deeper is passing through
CONVERGENCE = 1e-9  # of the smaller shape's size: where GJK and EPA stop. Normals are good to its square root
MAX_GJK_STEPS = 48
GJK_TOLERANCE = 3e-7  # of the shapes' extent: where the search in float32 stops, at a few units of rounding
SLOP_SIZE = 0.5  # m; between leaves of a smaller radius, the slop for normals is less in proportion
MARGIN_SIZE = 0.25  # m; a body of a smaller radius has a contact margin that is less in proportion
MAX_MAP_RESOLUTION = 64  # cells along a side of a hull's support map; 6 × 64² suit the most vertices
MAX_EPA_VERTICES = 62  # they are the bits of an integer
MAX_FACE_CORNERS = 64  # a hull's face with more is thinned out for clipping
CAP_CORNERS = 8  # of the polygon that stands for the flat end of a cylinder or a cone
LEVEL_CAP = 2e-3  # rad; tilted less, that polygon is within the slop of the rim however it is turned
FACE_COSINE = 0.98  # a face this close to the contact normal is clipped against; otherwise edges meet
PARALLEL_SINE = 0.03  # edges this close to parallel touch at two points
BROAD_CURVE = 3.0  # in sizes of a body: on a round surface of a larger radius, it rests as on a facet
STEEPEST_RAMP = 0.3  # cosine; a steeper face that rises from a floor is a wall
MERGE_ANGLE = 1e-4  # rad between triangles that share a manifold; four times more with each further manifold
PARALLEL_MANIFOLDS = 4.0  # any more of one group along one normal are together as stiff as so many
MAX_ADVANCE_TURN = 0.5  # rad; a point's arc stays within a quarter of its length of the tangent
CORE_SHARE = 0.25  # of a leaf's inner radius: that of its core sphere, which never enters static geometry
MAX_ADVANCES = 32  # steps of conservative advancement
MAX_DRIFT = 0.1  # of the contact margin: how far a pair's points may move before it is measured anew
MAX_TREE_WEAR = 0.5  # An updated tree is rebuilt once its leaves have moved this share of their size.
FACE_PREFERENCE = 1e-3  # of the smaller box: by how much another axis must beat a face, against flicker
SHARED_NORMAL = 0.9  # cosine; a point joins a manifold if its own normal is this close
ROLLING_DRIFT = 100.0  # times its turn counts as drift on a curved compound, so stale points cannot brake it
RELEASE_GAP = 2e-3  # m; a contact that has begun ends only at this distance

# Queries

CAST_TOLERANCE = 1e-6  # of the smaller shape's size: the gap at which a sweep has arrived
CHARACTER_SKIN = 1 / 30  # of its radius: the gap that a character keeps to everything
MAX_IMAGE_SIDE = 2**14  # pixels
MAX_SAMPLES = 1024  # for each pixel

# Mass properties and checks on arguments

MIN_INERTIA_PIVOT = 1e-14  # of its diagonal entry; less is the rounding error of a singular tensor
MAX_CACHED_MASSES = 256  # bounds the memory of that cache, which is emptied when it has more
PARALLEL_LOCK_TOLERANCE = 1e-6  # a row that projection shrinks to this share was parallel to a locked one
SAVED_UNIT_TOLERANCE = 1e-4  # of a saved quaternion's squared length; far above the rounding of float32
MIN_ENCLOSED_VOLUME = 1e-9  # of its extent³; a closed mesh with less is a two-sided sheet
FLAT_HULL_ASPECT = 1000  # extent / thickness of the hull around flat points: thin, yet well above rounding
HULL_THINNING_CELLS = 60  # a side of the grid that thins out points; its surface has under MAX_HULL_VERTICES
DEGENERATE_AREA_SQUARED = 1e-24  # of an edge length⁴; a triangle with less has an area only by rounding
MASS_ROUNDING_TOLERANCE = 1e-12  # relative to the body; less is the rounding of a sum that is zero
MAX_CONE_ANGLE = math.pi + 1e-6  # rad; a half turn, with room for a π that was rounded up to float32
JOINT_AXIS_EPSILON = 1e-9  # A distance or a sine below this gives no direction, and is no safe divisor.
TWIST_EPSILON = 1e-12  # It keeps the twist's gradient finite at a swing of 180°, where twist is undefined.

# Trees of bounding boxes

POSITION_ROUNDING = 2.0**-22  # covers the error of a position in float32, relative to its size
BOUNDS_ROUNDING = 2e-7  # relative; it exceeds what rounding from float64 to float32 can lose
# From this depth on ranges are simply halved, which bounds the depth for any input.
HALVING_DEPTH = MAX_TREE_DEPTH - 16
SUBTREES_PER_THREAD = 8  # Subtrees differ in size, so each thread needs several for an even load.
SEEDS_PER_THREAD = 64  # pairs of subtrees in the broadphase, which differ in size much more
TRAVERSAL_BATCH = 32  # pairs of nodes that are tested together, which is enough to hide the wait for memory
# Boxes are tested in float32, and always in favor of a visit: a later test in float64 decides.
TRAVERSAL_SLACK = 2.0**-20  # relative; it covers the rounding of a few operations in float32
MIN_TRAVERSAL_SLACK = 1e-9  # m; it pads a point at the origin, where a relative slack is zero
MIN_RAY_SLOPE = 1e-18  # It replaces a direction's 0, and is large enough that no product overflows.
INSERTION_SORT_LIMIT = 40  # keys; for so few, clearing a histogram costs more than sorting them

# Support functions, GJK and EPA

# A shorter vector has no direction, because its square nearly underflows a float32.
MIN_SQUARED_LENGTH = 1e-30
HULL_SUPPORT_ERROR = 1e-6  # of a hull's bounding radius; its farthest vertex is chosen in float32
INTERIOR_SHARE = 0.8  # of a core's size; shapes that touch are well apart once they are shrunk so
# of the cells may need a further block. It is small because lanes wait for the longest.
LONG_CELL_SHARE = 1 / 16
CELL_OVERLAP = 1e-5  # of a cell's width; it exceeds the rounding in finding a direction's cell
MAX_EPA_FACETS = 2 * MAX_EPA_VERTICES  # By Euler's formula, n vertices have 2 n − 4 triangles.
EPA_SURFACE_TOLERANCES = 4  # GJK stops within one tolerance, so an origin this near is on the surface.
EPA_VISIBILITY_SHARE = 0.01  # of the tolerance; it keeps a facet that only rounding makes visible
BARYCENTRIC_TOLERANCE = 1e-5  # A weight this far below 0 is rounding, as on the diagonal of a square face.
GJK_BIASED_STEPS = 3  # The first simplices point far off, so their axes are biased toward the best one.
GJK_QUERY_CLEARANCE = 32  # in tolerances; nearer to the surface, rounding would decide the direction to it
# Rounding lets the search come no nearer than so many tolerances of a's core alone.
GJK_CORE_TOLERANCES = 4
GJK_SLOP_DIVISOR = 100  # An error so many times less than the slop is not worth another step.
MAX_PROBE_TILT = 0.5  # rad; an axis that is tilted more tells little about the surface nearby
GJK_SLOP_SHARE = 0.25  # of the slop is allowed as GJK's error, since snapping to a face may add a whole slop
FREE_AXIS_SAMPLES = 32  # directions to try in a plane, so close that the best is beside the true one
FREE_AXIS_HALVINGS = 24  # halvings of the step around the best direction: one for each bit of a float32

# The closed forms for boxes and capsules

# squared sine; the cross product of edges that are more nearly parallel is too noisy for an axis
BOX_EDGE_PARALLEL = 1e-4
BOX_FACE_PARALLEL = 1 - 2e-6  # cosine; between faces this parallel, no two edges give a better axis
BOX_SLIVER = 1e-3  # A side or an area this small, relative to the patch, adds no support and so no point.
BOX_TIE_SLOPES = 0.001, 0.0007  # A level face counts as tilted so, which makes one corner the deepest.
CORE_TOUCH_SHARE = 1e-5  # of the radius; between cores that are nearer, rounding would decide the direction
CAPSULE_PARALLEL = 1e-6  # squared sine; for more nearly parallel axes, the cross product is noise
CAPSULE_LEVEL_GAP = SLOP / 10  # m; an end whose gap is this close to the least serves as the deepest point
CAPSULE_POINT_SPACING = 0.01  # of the radius; a second point that is nearer to the first adds no support
CAPSULE_LEVEL_SINE = 1e-3  # A sunk segment that is tilted less has no deeper end, but for rounding.
CAPSULE_MIN_SKEW = 1e-20  # m; it keeps the stretch that parallel capsules share finite
# It replaces the slope of a line along a slab, which then crosses it only very far off.
MIN_SLAB_SLOPE = 1e-9

# Clipping and manifold reduction

FACE_TANGENT = (1 / FACE_COSINE**2 - 1) ** 0.5  # the tangent of the angle whose cosine is FACE_COSINE
EDGE_ON_COSINE = 1e-2  # A face that is so nearly edge on to the contact normal covers no point.
MIN_RADIAL_SINE = 1e-6  # A direction that is closer to a round shape's axis picks no side, but for rounding.
REDUCTION_BIAS = 0.01  # rad by which each search favors one side, to break the ties of a regular shape
FLAT_DEPTH_RANGE = 10 * SLOP  # m; depths that differ less are only sway, so the points are chosen by place
FLAT_SLOPE = 0.02  # Along a steeper slope, depth decides even within that range, because the face is tipping.
TIE_SLOPE = 1e-6  # A level face counts as tilted by this, which is just enough to break ties of depth.
# of a face's steepest slope; an edge that slopes less bears the face, so both its ends are kept
RESTING_EDGE_SLOPE = 0.1
TIE_BREAK_SKEW = 0.37  # Ties are broken along this slope, which no edge that a user draws is likely to have.
LEVEL_TRIANGLE_COSINE = 1 - 1e-6  # A triangle's normal this close to its manifold's differs only by rounding.
# A cylinder or a cone that is tilted less stands on its cap, and does not roll.
ROLLING_SINE = 10 * LEVEL_CAP
CLIP_TOLERANCES = 4  # Clipping rounds several times, so a point may lie so many tolerances outside a face.
RESTING_MARGIN_SHARE = 0.25  # of the contact margin; about what gravity alone would close in a step

# The midphase, fast bodies and ghost contacts

WITNESS_KEEP_ANGLE = 1e-2  # rad; a normal that turns less moves the witness point too little to matter
MERGE_ANGLE_GROWTH = 4  # Each round merges across a wider angle, which bounds the manifolds on a rough mesh.
# A normal that is less aligned with every free direction can hardly push two bodies apart.
LOCKED_COSINE = 0.5
LOCKED_DEPTH = 10 * SLOP  # m; a shallower overlap is an ordinary resting contact, and needs no other way out
# of an inner radius; a body that is sunk deeper is at risk of being pressed through
PRESSED_DEPTH_SHARE = 0.25
# of an inner radius; rotation may sink a leaf so far, which keeps its center outside
ROTATION_DEPTH_SHARE = 0.5
SMALL_TURN_SHARE = 0.02  # of a leaf's size; if rotation moves it less, a tighter bound does not pay
CONTACT_CORE_SHARE = 0.5  # of a leaf's inner radius; a core sphere so small is touched only in a deep overlap
SAME_NORMAL_ANGLE = 1e-6  # rad; a normal that turns less differs only by rounding, so its points are kept
# rad; the angle of FACE_COSINE, beyond which a face is not clipped against
MAX_MERGE_ANGLE = (2 - 2 * FACE_COSINE) ** 0.5
# The test for piercing a face is so much stricter than the slop, which an edge may use.
PIERCE_SLOP_DIVISOR = 10
CROP_WINDOW = 3  # in sizes of the smaller leaf; a box that is cropped so wide never has a cut face nearest
CLOSING_ERROR = 1e-3  # relative; more than the rounding by which the solver may find a gap closed

# Rays, casts and images

CAST_GRAZING_COSINE = 0.01  # At a flatter approach, a tiny gap says little about the travel left.
RAY_BATCH = 1024  # So many rays and their hits stay in the cache from one tree to the next.
STREAM_RAYS = 64  # rays in flight at once: enough to hide the wait for memory, and few enough for the cache
RAY_EPSILON = 1e-30  # It replaces a divisor of 0, and is too small to change any other result.
SHADOW_RAY_OFFSET = 1e-5  # A shadow ray starts so far off its surface, which it would hit by rounding.
AXIS_ALIGNED_TOLERANCE = 1e-6  # relative; a normal this close to an axis differs from it only by rounding
MIN_RENDER_FOV = 1e-6  # rad from 0 or from π, at which the focal length would be infinite or zero
CAMERA_UP_TOLERANCE = 1e-9  # sine; an `up` that is closer to the line of sight defines no right-hand side

# Characters

CHARACTER_HEIGHT, CHARACTER_RADIUS, CHARACTER_MASS = 1.8, 0.3, 70.0  # m, m and kg, by default
MAX_CHARACTER_SLOPE = 1.5  # rad; just short of π / 2, so that a wall never counts as ground
DEPENETRATION_ROUNDS = 4  # Backing away from some things may bring it near others, so it looks again.
DEPENETRATION_ITERATIONS = 8  # Gauss-Seidel passes over the contact planes, which a sharp corner needs
GOLDEN_ANGLE = 2.399963229728653  # rad; its multiples spread evenly around a circle
MIN_STEP_MASS_SHARE = 0.5  # of the character's mass; it kicks a lighter dynamic body rather than step onto it
MAX_CHARACTER_LOAD = 10.0  # of a dynamic body's mass; with more weight on it, that body would shake
MAX_CHARACTER_PRESS = 2.0  # of its weight; the most that a contact passes on, which is enough to make it skid
SKIN_TOLERANCE = 0.02  # in skins; a cast may come this much closer, so a wall's seams never catch it
SKIN_TOUCH_RANGE = 0.15  # in skins; what is this much farther still touches, against flicker
MAX_CHARACTER_CONTACTS = 16  # The nearest are kept, and a few planes already hem a capsule in.
MAX_CHARACTER_HITS = 6  # that it remembers of a move; the first are kept
MAX_CHARACTER_SLIDES = 6  # casts in one move; three planes stop any motion, and the rest serve curved walls
SLIDE_PARALLEL_SINE = 1e-6  # A motion that closes on a surface by less runs along it, but for rounding.
MIN_LEDGE_UPWARD = 0.02  # A contact whose normal points up by less is beside the capsule, and cannot bear it.
FLUSH_NORMAL_ANGLE = 1e-4  # rad; pieces of one body whose normals are closer are one surface
LEDGE_INSET = 1 / 16  # of the radius: far enough past an edge that a probe down hits the face behind it
BEVEL_INSET = 0.5  # of the radius: a second probe goes down so far in, to get past a bevel
LEDGE_MIN_COSINE = 0.3  # It bounds the height from which those probes start, where steep slopes are walkable.

# Scene files

MAX_FILE_BYTES = 2**31  # a scene with the buffers that its colliders use
MAX_FILE_NODES = 1_000_000
MAX_FILE_NUMBER = 1e15
EVEN_SCALE_TOLERANCE = 1e-5  # relative: scales this close are equal, and shear this slight is none
ENDLESS_SHEET_SIZE = 1e4  # m; of a two-sided or half-bounded plane, which has to be a mesh
GLTF_BASE_ROWS = 2**22  # vertices and indices that any file may ask for, since instances repeat its meshes
GLTF_ROWS_PER_BYTE = 50  # that it may ask for beyond those, so that memory stays in proportion to the file
GLTF_ROWS_PER_PIECE = 100  # counted for each piece of geometry, since even an empty one takes time to read
MAX_SHARED_MESH_SCALE = 100  # a mesh that is scaled more, up or down, gets a copy at its true size
ALMOST_INFINITE_INERTIA = 1e9  # times the largest moment; a rotated tensor cannot hold infinity

# Snapshots and saved worlds

PAGE_ROWS = 32  # an edit to one body has the next snapshot copy this many
DIRECTORY_PAGES = 128
MAX_SAVED_BYTES = 2**32  # unpacked
MAX_SAVED_ARRAYS = 1024
MAX_UNPACKING = 200  # times its size that a compressed file may unpack to, beyond SMALL_FILE_BYTES
SMALL_FILE_BYTES = 2**26
MAX_SAVED_LEAVES = 2**18  # parts that nesting adds to all of a world's compounds
COPY_CHUNK_BYTES = 2**17  # that a thread copies at a time; less is not worth handing to another core
COPY_PREFETCH_ROWS = 16  # by which the prefetch runs ahead of the copy, to hide the latency of memory

# The command line

TIMED_STEPS = 10_000  # the last steps of a run, whose median time is reported

# Drawing
TIRE_COLOR = 0.22, 0.22, 0.24

FIELD_OF_VIEW = 0.7  # rad, from top to bottom
FRAME_FILL = 0.9  # of the picture's width or height, taken by what is framed
STRAY_SHARE = 0.04  # of the moving bodies at each end of an axis, which the camera may leave out
SCENERY_REACH = 2.5  # in sizes of the action: static bodies that reach farther are not framed
FRAMED_FRAMES, FRAMED_BODIES = 32, 20_000  # how much of a run is looked at to frame it
CREASE_COSINE = 0.8  # faces whose normals are closer than this are shaded as one curved surface
TRIGGER_OPACITY = 0.25

# Recordings

PNG_SIZE, PNG_SAMPLES = (960, 640), 12
GIF_SIZE, GIF_SAMPLES, GIF_FPS = (540, 360), 4, 20.0
GIF_TOLERANCE = 5  # of 255: a pixel that has changed no more than this is not written again
PAGE_FPS, MAX_FPS = 30.0, 1000.0
MAX_PAGE_BYTES = 2**25  # of poses in a replay
PAGE_MESSAGE_BYTES = 1500  # of memory, for moving one batch of bodies in one frame of it
TRACK_BYTES = 2**22  # of frames in memory, while they are sorted into the tracks of a GLB file
FRAME_TICK_TOLERANCE = 1e-4  # frames; keeps a time that rounding left just short of a tick from missing it
MAX_GIF_FPS = 50  # A GIF counts in hundredths of a second, and browsers slow down a delay of less than two.
MIN_RECORDING_FOV = 0.01  # rad; a narrower view would put the automatic camera very far away
MAX_RECORDING_FOV = 3  # rad; just short of π, at which a pinhole camera has no image

# The viewer
VIEWER_STEER = 0.6  # rad at either end of its slider

VIEWER_PORT = 8080
VIEWER_FPS = 60
PANEL_FPS = 5
MAX_LAG = 0.1  # s by which a slow scene may fall behind the clock and then catch up
SCENE_DISTANCE = 5.5  # scenes are scaled to be this far from the camera, where viser's shadows are darkest
MAX_TIMELINE_BYTES, MAX_TIMELINE_FRAMES = 2**28, 4096
MAX_SLIDERS = 64
MAX_OVERLAY_LINES = 60_000
DRAG_RATE = 0.2  # of the way to the pointer, at which a dragged point aims in each step
DRAG_GRIP = 0.6  # of the error in its velocity, which each step takes away
DRAG_DAMPING = 0.04  # of its swinging about the grip, lost in each step
MAX_DRAG_ACCELERATION = 1000.0  # m/s²
PUPPET_GAIN = 0.25  # of the way to the pointer, by which a step pulls a lone link of a paused mechanism
PUPPET_MOMENTUM = 0.8  # of the links' velocities, kept from one such step to the next
PUPPET_STEPS = 150  # at most, for each move of the pointer
PUPPET_TOLERANCE = 1e-4  # rad, or of a link's size; the mechanism rests once a step moves it by less
PANEL_HOLD_SECONDS = 0.5  # s after a user has moved a control, in which it is not moved for them
VIEWER_ASPECT = 1.3  # of the part of a window that the panel leaves free
VIEWER_START_FILL = 0.8  # of the view that the scene fills at its start, which leaves it room to spread
VIEWER_LOADING_SECONDS = 1.5  # s that a browser gets to draw the scene before it starts to play

# Robot files

MAX_URDF_BYTES = 2**25
MAX_XML_DEPTH = 200
MAX_XACRO_SECONDS = 30
MAX_PACKAGE_FOLDERS = 100_000  # that are searched below ROS_PACKAGE_PATH
MAX_ROBOT_LINKS = 10_000
MAX_ROBOT_MESH_BYTES = 2**28
MAX_COLLADA_ELEMENTS = 50_000  # in a mesh file's scene, each repetition counted
MAX_ROBOT_VERTICES = 2**20  # of all its hulls, which count once for each scale
EMPTY_MESH_RADIUS = 0.001  # m; of the ball that stands for a mesh of NaNs, as PyBullet's margin does
SAME_VOLUME = 1e-3  # relative: a closed mesh that is this close to its hull's volume is convex
INERTIA_ROUNDING = 1e-3  # relative: moments that miss the triangle inequality by this much were only rounded
PLACEHOLDER_INERTIA = 25  # times mass × (farthest point)², which no solid exceeds: such a value was made up
SINGULAR_INERTIA = 1e-7  # of mass × size²: a smaller moment is that of a point or a line
LEAST_GYRATION = 0.03  # of its size: the radius of gyration that such a body is given
BORROWED_MASS = 0.01  # the share of a body's mass that goes to the massless links beside it
MAX_MESH_PATH_DEPTH = 64  # folders in a filename; each may cost a directory listing

# MuJoCo's models

MAX_MJCF_BYTES, MAX_MJCF_FILES = 2**25, 1000  # of a model with all that it includes
MAX_MJCF_GEOMS = 100_000  # likewise sites, frames, and the pairs of geoms that are excluded one by one
MAX_MJCF_VERTICES = 2**24  # of the meshes, height fields and ellipsoids that collide or weigh
MAX_MJCF_MATERIALS = 256  # kinds of geom, by filter, priority and condim; each is compared with every other
MAX_TENDON_TERMS = 1_000_000  # the joints of all tendons and actuators, each counted as often as it is used
MAX_KEYFRAME_ROWS = 250_000  # keyframes × (bodies + actuators)
CHAIN_MASS_SHARE = 1e-9  # of a body with several joints, for each body that is put between two of them
NEGLIGIBLE_MARGIN = 1e-3  # m; a contact margin up to this is not worth a warning
ELLIPSOID_DETAIL = 3  # Its hull has 32 sides around, and so is at most 1% too small.
JACOBI_TOLERANCE = 1e-15  # of the largest entry; a smaller one off the diagonal is the rounding of float64
FALLBACK_LINK_SIZE = 0.1  # m; the size of a link of which nothing else is known

# Inverse kinematics. An error is in radians, and in halves of the chain's length.
IK_TOLERANCE = 1e-5  # A target is reached with no more error.
IK_PRECISION = 1e-7  # It stops there, as a stored rotation is no more exact.
IK_RESTARTS = 100  # before a target counts as out of reach
IK_WIDENING_RESTARTS = 8  # The random starts take so many to spread over the joints' whole ranges.
IK_ITERATIONS = 40  # from each start
IK_STALL = 0.02  # of the squared error; steps that gain less are stuck in a local minimum
IK_LEAST_DAMPING = 1e-12  # keeps J Jᵀ invertible
IK_PULLS = 8  # the most steps that a solution takes toward the start
IK_TARGETS_PER_CALL = 256

# The solver: soft constraints. docs/solver.md derives the stability limit.

STIFFNESS = 1.0  # h × ω for substeps of h; this is half of the stiffness at the stability limit of √2
MAX_FREQUENCY = 1500.0  # rad/s; a stiffer spring would sink less than float32 can tell
DAMPING_RATIO = 5.0  # of a warm started contact; it must outweigh the lag with which iterations find a force
LIGHT_DAMPING_RATIO = 0.35  # where a damper's force would be lost between steps, or would let an error grow
MAX_JOINT_DAMPING_RATIO = 20.0  # The spring must still bound the forces of joints that oppose each other.
MAX_LOAD_DEPTH = 8e-3  # m; depth beyond this is an overlap, not a load
MAX_MANIFOLD_STIFFNESS = 1.4  # times that of one point, as under a cube; the stability limit is 2
SHARED_JOINTS = 2  # at full stiffness on one body, as in a chain; any more share the stiffness of so many
CONVERGED_SPEED = 0.0005  # m/s; a contact that moves less is relaxed only as the step ends
CONVERGED_SHARE = 0.01  # of the speed that its load gives it in a substep, which it may move on top of that
CONVERGED_JOINT_SPEED = 0.1  # m/s or rad/s; a joint that errs less is relaxed only as the step ends
BLOCK_SOLVE_ROUNDS = (0.002, 4), (0.1, 5)  # A point that changes by so many m/s gets so many more iterations.
MAX_BOUNCE_ITERATIONS = 32  # how many bodies an impact can pass through in one substep
BOUNCE_POINT_ITERATIONS = 8  # over the points of one manifold, so that a box that lands flat leaves flat
CROWD_SIZE = 3  # A body that is deep inside so many others belongs to a crowd.

# The solver: friction

STICK_SPEED = 0.01  # m/s; a slower contact sticks. It exceeds the slip that is left in a resting heap
FRICTION_GAP = 0.002  # m; points this far above the lowest start to fade out of the center of friction
COROTATION = 0.01  # Two bodies turn together if their angular velocities differ by a smaller squared share.

# Friction that starts from a guess is rigid while the normal rows are soft. A full correction would overshoot
# the same way in every step, so it applies only a share.
FRICTION_STEP = 0.9  # at a corner or an edge, which bears no torque and so barely affects the normal rows
FACE_FRICTION_STEP = 0.5  # at a face, where friction and the normal rows both resist tipping
FRICTION_PRESOLVES = 2  # iterations of friction alone, before anything moves
FACE_PRESOLVE_STEP = 0.2  # at a face in those, as the normal rows cannot answer there
SLIP_BIAS = 0.2  # the share of the step's slip so far that a substep takes back; it fades out beyond SUBSTEPS

# The solver: warm starting

POINT_MATCH = 0.1  # of its distance from the center of mass: a point that moved less is the same one
MANIFOLD_MATCH = 0.25  # the same for the center of a manifold whose parts have changed
MATCH_WINDOW = 4  # manifolds of a pair, before and after its place, among which one is looked for
SLACK_TIME = 1.0  # s in which a joint takes up its slack; it is longer than a taut rope takes to bounce

# The solver: how far springs may give before an island gets more substeps

MAX_SINK = 0.1  # of the thinner body's thickness, by which one contact may give
MAX_SAG = 0.02  # m by which all the springs between a body and the ground may give together
MAX_SAG_SHARE = 0.04  # of the size of a body that carries them; a tower that sags more begins to buckle
MAX_STRETCH = 3e-3  # m, of one joint under the force that it bore in the last step
MAX_FLUTTER = 0.5  # h × the frequency of a light body in a taut chain; the limit is 2 if iterations converge
BUCKLING_MARGIN = 1.2  # times the stiffness at which a wall would just buckle under its own weight
JOINT_LEVERAGE = 4.0  # A joint counts so many times its load, as in a rope that sags by 15 degrees.
TIPPING_LEVERAGE = 2.0  # A body on one support may lean on an edge of it, where half of the points bear it.
SPAN_LOAD = 16.0  # times its weight, for which a rope bridge is ready; a load at one point counts twice
STEEPEST_SUPPORT = 0.1  # cosine; a contact whose normal is farther from the pull of gravity carries no weight

# The solver: what an island's further substeps and iterations may cost

MAX_DOUBLINGS = 6  # of its substeps, which make it 4,096 times as stiff
MAX_HEAP_DOUBLINGS = 3  # which a deep heap of small things may have at any size
MAX_ITERATION_DOUBLINGS = 5  # in an island that rests on friction which nothing tells in advance
ITERATION_HALVINGS = 4  # of those further iterations in the course of a step, as the friction is found
MAX_ISLAND_WORK = 4096  # With more substeps, an island costs no more than so many constraints do without.
MAX_SEVERE_WORK = 8 * MAX_ISLAND_WORK  # the bound where bodies would else sink through each other, or slip

# Spinning bodies

MAX_SOLVED_WOBBLE = 0.05  # of its spin; fixed lever arms would take more for a motion of the surface
MIN_WOBBLE_TURN = 1e-3  # rad a step; impulses that turn a body less leave its wobble as it is
MAX_GYROSCOPIC_TURN = 1.0  # rad a step; a faster body in a contact or joint precesses as if it turned so far
MIDPOINT_ITERATIONS = 3  # of the implicit midpoint rule; each cuts its error to about the turn of a step
QUICK_TURN = 0.05  # rad a step; beyond it those iterations converge slowly, and are tripled
TUMBLE_TURN = 0.25  # rad; a free body that turns more in a step takes it in parts of at most this
TUMBLE_ITERATIONS = 10  # each cuts the midpoint's error to about TUMBLE_TURN / 2, so these pass float32
MAX_TUMBLE_PARTS = 256  # bounds the cost of one body; beyond 64 rad a step it wobbles too slowly
TUMBLE_TOLERANCE = 1e-3  # relative; far above rounding, and far below what would change a tumble

# Continuous collision

MAX_DEFLECTIONS = 4  # surfaces that may turn a path aside; after that the body stays where it began
CORE_GRAZING = 1e-6  # of a core sphere's radius: a path that comes no nearer than this only runs alongside
TURN_SAMPLES = 64  # A turning body is measured so often, and may graze a trigger unseen in between.

# Sleep

REST_SIZE = 0.1  # m; a body of a smaller radius rests under a speed that is less in proportion
SLEEP_TIME = 0.5  # s for which a whole island must rest
SWING_TIME = 0.3  # s; longer than any jitter, and short enough to notice a swing well within SLEEP_TIME
DRIFT_TIME = 20.0  # s; an acceleration that would take longer to reach the sleep speed counts as none

# Threads: the least work worth handing to another core

BODY_GRAIN = 128
PAIR_GRAIN = 128
GROUP_GRAIN = 16  # pairs, where some are of meshes or compounds
LEAF_PAIR_BATCH = 1024  # that a thread takes through the narrowphase together, within its cache
INTEGRATION_BATCH = 256  # bodies, likewise
CONSTRAINT_GRAIN = 64  # of one color
SOLVER_BODY_GRAIN = 256
LIST_GRAIN = 512
PARTITION_BODIES = 128
HEAD_START = 96  # ends of constraints in a color that the calling thread solves before the others begin
PARTITION_CONSTRAINTS = 1024  # in one of separate islands, so that it fits a core's cache; a body counts half
TREE_GRAIN = 16
SEED_GRAIN = 64  # moving bodies for each seed of the broadphase, which one thread must find
ROBOT_GRAIN = 16  # worlds
IK_GRAIN = 2  # targets
MAX_SHARES = 64  # into which the work on a robot is divided
RAY_GRAIN = 256
POINT_GRAIN = 64

# Joints

MAX_JOINT_SPEED = 20.0  # m/s or rad/s at which a joint's error is undone, or a motor heads for its target
STALE_MASS = 0.01  # squared relative error beyond which a ball joint works out its masses again
RIGID = 1e7  # in masses of the axis: the impulse for each unit of speed with which a hard drive row answers
BRAKING = 0.8  # share of a position motor's force that it counts on to stop at its target
DISTANT_LIMIT = 1e4  # m or rad; a limit farther off cannot be reached in a step, and gets no row
BREAKING_EXCESS = 1e-3  # of its strength, which a joint may exceed so that export sees it break
LEAST_INVERSE_MASS = 1e-11  # of the bodies' own: a joint's axis that responds less cannot move at all
WEAKEST_PIVOT = 1e-6  # of a row's own response; less is rounding error, as when rows are redundant

# Vehicles: limits and tolerances
MAX_WHEELS = 256  # of one vehicle
MAX_GEARS = 18
MAX_CURVE_POINTS = 16  # of an engine's torque curve
MAX_WHEEL_TORQUE = 1e18  # N m; also bounds a wheel's inertia
MAX_STEER = 1.5707964  # rad; a right angle, rounded up to a float32
MAX_WHEEL_STEER = 3.1415928  # rad; likewise half a turn
VEHICLE_GRAIN = 32  # the fewest whose casts are worth handing to another core
SHOULDER_SHARE = 0.25  # of a tire's width or radius, whichever is less: the radius of its rounded edges
MIN_ROAD_COSINE = 0.3  # between a surface's normal and the chassis' up; a steeper one is a wall to a wheel
WALL_MARGIN = 0.05  # of its radius; a wheel gets a contact with a wall that it comes so near
SHORT_WHEEL_PATH = 0.02  # of its radius; a wheel that goes less far in a step is cast only once
WHEEL_TIE = 2e-5  # of its radius; a piece must lift a wheel by so much more than another to count
LEAST_SPRUNG_SHARE = 0.25  # of an even share of the mass, for which any wheel's spring is sized
IDLE_LOAD_SHARE = 0.1  # of its load at rest, whose rolling resistance a wheel has even in the air
ELLIPSE_ITERATIONS = 3  # of Newton's method, for the direction of a sliding tire's force
UPSHIFT_SHARES = 0.5, 0.9  # of the engine's top speed, at which it shifts up with no and with full throttle
DOWNSHIFT_SHARE = 0.85  # of that speed; it shifts down if it would turn slower in the lower gear

# Vehicles: defaults
WHEEL_WIDTH = 0.6  # of the radius
WHEEL_TRAVEL = 0.5  # of the radius, up and down
SAG_SHARES = 0.1, 0.6  # of the travel: the least and the most by which the weight compresses a spring
LEAN_PER_G = 0.15  # rad; the springs are so stiff that a pull of 1 g leans the chassis at most about this far
SUSPENSION_DAMPING = 0.5
ANTI_ROLL = 0.5
SPINNING_MASS = 0.02  # of the chassis' mass: what the inertia of all the wheels adds to it
SLIP_STIFFNESSES = 20.0, 30.0  # ahead of the center of mass and behind it, so that a vehicle understeers
ROLLING_RESISTANCE = 0.012
BRAKE_EXCESS = 1.5  # The brakes could stop a vehicle so many times as hard as its tires' friction.
LEAST_BRAKE_SHARE = (
    0.6  # of a wheel's load at rest, for which its brake is sized however little it then bears
)
ENGINE_SPEED = 650.0  # rad/s
TORQUE_CURVE = 1.0, 1.0, 1.0, 1.0, 0.8
TOP_FROUDE = 30.0  # the top speed ÷ √(g × the radius of the wheels), which is 56 m/s for a car
GEAR_STEPS = 3.0, 2.2, 1.65, 1.27, 1.0  # each gear's ratio ÷ that of the top one
FIRST_GEAR_PULL = 0.35  # of the weight; that climbs 20°, and hardly spins one axle on the default ground
SHIFT_TIME = 0.2  # s
LIMITED_SLIP = 0.15
MAX_SLIP_ANGLE = 0.08  # about twice the slip angle at which a tire starts to slide

# Articulations
MAX_ARTICULATION_DEPTH = 64  # joints from a root; a longer chain is cut into trees, which rows hold together
WEAKEST_DOF = 1e-14  # times its link's mass, in 1 or m²: the least inertia that a degree of freedom meets
MAX_DRIVEN_TURN = 1.0  # rad in a step, for which a link's collider is padded at most
MAX_CLUSTER_BODIES = 32  # loose ones that touch, beyond which a cluster takes in only those at its links
MAX_CLUSTER_RINGS = 8  # contacts from a link to the farthest loose body of its cluster
CLUSTER_RIGIDITY = 1e4  # in masses of a cluster's trees: the gain of its contacts and locks
TIE_RIGIDITY = 100.0  # times that gain, for couplings and tendons; unlike contacts they are seldom redundant
HARD_DRIVE = (
    1e3  # in inertias of its axis: the gain of a position motor, which must give before a contact does
)
CLUSTER_CORRECTION = 0.5  # the share of an error that each substep undoes
MAX_DRIFT_SPEED = 0.1  # m/s or rad/s with which a row may be kept on its path, and not be relaxed
DRIFT_SHARE = 0.1  # of the fastest link's speed, which a joint that closes a loop may use instead
IDLE_RESPONSE = 1e-4  # gain × response; a lock with less has no motion to act on
MAX_KEPT_BIAS = 1e-3  # m/s or rad/s; a substep in which no row pushes faster is not relaxed
CLUSTER_TOLERANCE = 1e-5  # m/s or rad/s; a row that errs less has converged
RESIDUAL_SHARE = 1e-2  # of the greatest error that a solve began with, which it may leave instead
MAX_RESIDUAL = 3e-3  # m/s or rad/s, which bounds that
STALLED_SHARE = 0.5  # Sweeps have stalled if one changes a speed by over this share of what the last did.
STALLED_TOLERANCE = 0.1  # of the usual one, from then on
STICKING_SHARE = 1 - 1e-6  # of its bound; friction that is nearer to it has been clamped there, and slides
CLUSTER_ITERATIONS = 4, 200  # the least and the most that one solve may take
CLUSTER_WORK = (
    2**17
)  # iterations × entries of all blocks that a substep may take, which decides between those two
MAX_CLUSTER_ROUNDS = 6  # solves of one substep, as guesses are revised and contacts begin
MIDPOINT_TOLERANCES = (
    1e-5,
    1e-2,
)  # rad by which a substep's turn may be mispredicted: the first, and the others
KICK_TOLERANCE = (
    1e-5  # of the fastest link's speed; a body whose velocity opens its joint by less was not struck
)
MAX_SUBSTEP_TURN = 0.2  # rad; a cluster with a link that turns farther in a substep gets shorter ones
MAX_SOLVED_TURN = 0.4  # rad; beyond about this, a few iterations no longer find the mean speeds of a substep
MAX_SUBSTEP_SPLIT = 32  # the most parts into which a closed cluster's substep is cut
MAX_SPIN_CORRECTION = (
    0.01  # of a floating tree's motion about its center, which may be added to keep its momentum
)
BALANCE_SHARE = 0.01  # of a wheel's moment, which may come from its center being off its axis
