"""Small URDF files for tests, and the real ones."""

# Below data/urdf, each with the sum of its masses in kg and the number of its joints that move on their own.
REAL = {
    "panda": ("example-robot-data/robots/panda_description/urdf/panda.urdf", 17.4519, 8),
    "ur5": ("example-robot-data/robots/ur_description/urdf/ur5_robot.urdf", 20.9939, 6),
    "anymal": ("example-robot-data/robots/anymal_c_simple_description/urdf/anymal.urdf", 52.1349, 12),
    "pendulum": ("example-robot-data/robots/double_pendulum_description/urdf/double_pendulum.urdf", 0.701, 2),
    "robotiq": ("robotiq_arg85_description/robots/robotiq_arg85_description.URDF", 0.4141, 1),
    "flexible": ("urdf_tutorial/urdf/06-flexible.urdf", None, 8),
    "wheeled": ("urdf_tutorial/urdf/07-physics.urdf", 57.25, 8),
    "cartpole": ("pybullet_data/cartpole.urdf", 1.1, 2),
    "humanoid": ("pybullet_data/humanoid/humanoid.urdf", 45.0001, 12),
}


def real(data, name):
    return data / "urdf" / REAL[name][0]


def origin(xyz="0 0 0", rpy="0 0 0"):
    return f'<origin xyz="{xyz}" rpy="{rpy}"/>'


def inertial(mass=1, moments=(0.01, 0.01, 0.01), **pose):
    xx, yy, zz = moments
    inertia = f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>'
    return f'<inertial>{origin(**pose)}<mass value="{mass}"/>{inertia}</inertial>'


def collision(geometry='<box size="0.1 0.1 0.1"/>', **pose):
    return f"<collision>{origin(**pose)}<geometry>{geometry}</geometry></collision>"


def link(name, *inside):
    return f'<link name="{name}">{"".join(inside)}</link>'


def joint(name, kind, parent, child, *inside, axis="0 1 0", **pose):
    ends = f'<parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{origin(**pose)}{"".join(inside)}</joint>'


def document(*elements):
    """The first element is on line 3, and each has a line."""
    return "\n".join(['<?xml version="1.0"?>', '<robot name="test">', *elements, "</robot>\n"])


def write(folder, *elements):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "robot.urdf"
    path.write_text(document(*elements), encoding="utf-8")
    return path
