"""MJCF models move as they do in MuJoCo, for half a second under constant controls and without contacts."""

import numpy as np
import pytest
from mjcf_files import GYMNASIUM, MENAGERIE, drift, loaded, oracle, write

TOLERANCE = 0.02  # rad or m


def random_controls(model, seed):
    """Anywhere in each actuator's range."""
    low, high = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, (-1, 1)).T
    return np.random.default_rng(seed).uniform(low, high)


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to a file.
    model = oracle(path)
    assert drift(*loaded(path), model, random_controls(model, 0)) < TOLERANCE


@pytest.mark.parametrize("name", MENAGERIE)
def test_the_menageries_models(data, name):
    model = oracle(data / "mjcf" / name, meshes=False)
    assert drift(*loaded(data / "mjcf" / name), model, random_controls(model, 0)) < TOLERANCE


def arm(first="", second="", body=""):
    """Two links of about 1 kg on hinges `a` and `b`, unless the attributes say otherwise."""
    rod = '<geom type="capsule" size=".03" fromto="0 0 0 .3 0 0"/>'
    return (
        f'<body name="upper" {body}><joint name="a" axis="0 1 0" {first}/>{rod}'
        f'<body name="lower" pos=".3 0 0" {body}><joint name="b" axis="0 1 1" {second}/>{rod}'
        '<site name="hand" pos=".3 0 0"/></body></body><site name="hook" pos=".5 0 .3"/>'
    )


def actuators(*elements):
    return f"<actuator>{''.join(elements)}</actuator>"


def tendon(attributes=""):
    terms = '<joint joint="a" coef=".5"/><joint joint="b" coef="-2"/>'
    return f'<tendon><fixed name="t" {attributes}>{terms}</fixed></tendon>'


STIFF = '<default><equality solref=".001 1" solimp=".99 .999"/><tendon solreflimit=".001 1"/></default>'
LOAD = (
    '<body name="load" pos=".6 0 -.1" euler="0 0 30"><freejoint/><geom type="box" size=".05 .04 .03"/></body>'
)
FEATURES = {
    "springs": [arm('stiffness="9" springref="-30" ref="20"', 'stiffness="2" damping=".05" armature=".02"')],
    "friction loss": [arm('frictionloss="2" solimpfriction=".999 .999"', 'frictionloss=".1"')],
    "soft limits": [
        arm('range="-9 9" solreflimit=".1 .5"', 'range="-9 9" solreflimit="-900 -20" margin=".05"')
    ],
    "springdamper": [arm('springdamper=".1 .3" springref="20"', 'springdamper=".05 .5" type="ball"')],
    "gravcomp": [arm(body='gravcomp=".8"')],
    "ball": [arm(second='type="ball" damping=".02" armature=".01"')],
    "ball spring": [arm('damping="1"', 'type="ball" stiffness="3" damping=".05"')],
    "ball limit": [arm('damping="5"', 'type="ball" range="0 30"')],
    "clamped motors": [
        arm('actuatorfrcrange="-4 1"'),
        actuators('<motor joint="a" gear="-9" ctrlrange="-.6 .6"/><motor joint="b" forcerange="-.1 .1"/>'),
    ],
    "servos": [
        arm('ref="30" range="-90 90"'),
        actuators(
            '<position joint="a" kp="50" dampratio=".7" gear="2" inheritrange=".3"/>',
            '<velocity joint="b" kv=".5"/><position joint="b" kp="2" kv=".1"/>',
        ),
    ],
    "general": [
        arm(),
        '<default><position kp="8"/><default class="c"><general gainprm="3"/></default></default>',
        actuators(
            '<general class="c" joint="a"/><motor joint="a"/>',
            '<general joint="b" biasprm=".3 -2 -.1"/>',
        ),
    ],
    "tendon spring": [arm(), tendon('stiffness="2" damping=".02" springlength=".4"')],
    "tendon limit": [arm(), STIFF, tendon('range="-.2 .2"')],
    "tendon servo": [arm(), tendon(), actuators('<position tendon="t" kp="9" dampratio=".3" gear=".7"/>')],
    "tendon equality": [arm(), STIFF, tendon(), '<equality><tendon tendon1="t"/></equality>'],
    "gear": [arm('ref="10"'), STIFF, '<equality><joint joint1="b" joint2="a" polycoef="0 -.5"/></equality>'],
    "held joint": [arm(), STIFF, '<equality><joint joint1="b"/></equality>'],
    "connect": [
        arm() + LOAD,
        STIFF,
        '<equality><connect body1="load" body2="lower" anchor="0 0 .1"/></equality>',
    ],
    "weld": [arm() + LOAD, STIFF, '<equality><weld body1="load" body2="lower" anchor=".1 0 0"/></equality>'],
    "weld from afar": [
        arm('damping="2"', 'damping="1"') + LOAD,
        STIFF,
        '<equality><weld body1="load" body2="lower" anchor=".3 0 0"',
        ' relpose="0 0 .1 .96593 0 0 -.25882"/></equality>',
    ],
    "rope": [
        arm('damping=".5"', 'damping=".1"'),
        STIFF,
        '<tendon><spatial range="0 .4"><site site="hand"/><site site="hook"/></spatial></tendon>',
    ],
    "flags": [
        arm('range="-1 1" damping="9" stiffness="9" frictionloss="9"'),
        '<option><flag limit="disable" spring="disable" damper="disable" frictionloss="disable"/></option>',
    ],
}


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature(tmp_path, name):
    path = write(tmp_path, *FEATURES[name], '<option timestep=".002"/>')
    model = oracle(path)
    assert drift(*loaded(path), model, np.linspace(0.8, -0.5, model.nu)) < TOLERANCE
