"""Small robots for the viewer's tests."""

from PIL import Image
from urdf_files import collision, inertial, link, write

ARM = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.01" gravity="0 0 0"/>
  <default>
    <joint axis="0 1 0" range="-2 2"/><geom type="capsule" size="0.08" fromto="0 0 0 0.4 0 0"/>
  </default>
  <worldbody>
    <body name="upper"><joint name="shoulder"/><geom/>
      <body name="lower" pos="0.4 0 0" euler="0 -0.8 0">
        <joint name="elbow"/><geom/><site name="tip" pos="0.35 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="lift" joint="shoulder" kp="1000" kv="100" ctrlrange="-1.5 1.5"/>
    <position name="bend" joint="elbow" kp="1000" kv="100"/>
  </actuator>
</mujoco>"""


def _source(name, values, axes):
    parameters = "".join(f'<param name="{axis}" type="float"/>' for axis in axes)
    count = len(values.split())
    return f"""
      <source id="{name}"><float_array id="{name}s" count="{count}">{values}</float_array><technique_common>
        <accessor source="#{name}s" count="{count // len(axes)}" stride="{len(axes)}">{parameters}</accessor>
      </technique_common></source>"""


def _square(x, material):
    return f"""
      <node><translate>{x} 0 0</translate><instance_geometry url="#square"><bind_material><technique_common>
        <instance_material symbol="surface" target="#{material}"/>
      </technique_common></bind_material></instance_geometry></node>"""


# Two squares of 100 cm. The left one is red, and the right one shows the top half of an image.
SQUARES = f"""
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
  <asset><unit meter="0.01"/></asset>
  <library_images>
    <image id="picture"><init_from>file:///C:/art/two%20tones.tif</init_from></image>
  </library_images>
  <library_effects>
    <effect id="red-fx"><profile_COMMON><technique sid="common">
      <phong><ambient><color>0 0 1 1</color></ambient><diffuse><color>0.9 0 0 1</color></diffuse></phong>
    </technique></profile_COMMON></effect>
    <effect id="picture-fx"><profile_COMMON>
      <newparam sid="sheet"><surface type="2D"><init_from>picture</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>sheet</source></sampler2D></newparam>
      <technique sid="common">
        <lambert><diffuse><texture texture="sampler" texcoord="uv"/></diffuse></lambert>
      </technique>
    </profile_COMMON></effect>
  </library_effects>
  <library_materials>
    <material id="red"><instance_effect url="#red-fx"/></material>
    <material id="painted"><instance_effect url="#picture-fx"/></material>
  </library_materials>
  <library_geometries><geometry id="square"><mesh>
    {_source("point", "0 0 0  100 0 0  100 0 100  0 0 100", "XYZ")}
    {_source("place", "0 0.6  1 0.6  1 0.9  0 0.9", "ST")}
    <vertices id="corners"><input semantic="POSITION" source="#point"/></vertices>
    <polylist material="surface" count="1">
      <input semantic="VERTEX" source="#corners" offset="0"/>
      <input semantic="TEXCOORD" source="#place" offset="1"/>
      <vcount>4</vcount><p>0 0 1 1 2 2 3 3</p>
    </polylist>
  </mesh></geometry></library_geometries>
  <library_visual_scenes><visual_scene id="all">{_square(-100, "red")}{_square(0, "painted")}</visual_scene>
  </library_visual_scenes>
  <scene><instance_visual_scene url="#all"/></scene>
</COLLADA>"""


def mesh_visual(name, material=""):
    return f'<visual><geometry><mesh filename="{name}"/></geometry>{material}</visual>'


def painted_robot(folder, squares=SQUARES):
    """Write a yellow link that has the squares, whose image is green above and red below, and a lost mesh."""
    (folder / "squares.dae").write_text(squares)
    image = Image.new("RGB", (16, 16), (255, 0, 0))
    image.paste((0, 255, 0), (0, 0, 16, 8))
    image.save(folder / "two tones.tif")
    yellow = '<material name="yellow"><color rgba="1 1 0 1"/></material>'
    solid = inertial(), collision('<box size="2 0.1 1"/>', xyz="0 0 0.5")
    return write(folder, link("sign", *solid, mesh_visual("lost.stl"), mesh_visual("squares.dae", yellow)))
