"""The checks on arguments, and the read-only arrays that users get back."""

import copy
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import checks


@pytest.mark.parametrize("value", [True, "1", 1j, None, [None], b"1", {"x": 1}, np.array([True])])
def test_only_numbers_are_numbers(value):
    with pytest.raises(TypeError, match="mass must be numeric"):
        checks.finite("mass", value, rows=1)


def test_any_dtype_and_strides_go_in_and_a_copy_comes_out():
    source = np.arange(12, dtype=">i2").reshape(3, 4).T[::-1]
    result = checks.finite("position", source, (3,), 4)
    assert result.flags.c_contiguous and result.dtype == np.float64 and (result == source).all()
    assert not np.shares_memory(checks.finite("position", result, (3,), 4), result)
    assert checks.finite("mass", Fraction(1, 4)) == 0.25
    assert checks.finite("position", [], (3,), 0).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: checks.finite("p", [[0, 0, 0], [0, np.nan, 0]], (3,), 2), r"p\[1\] must be finite, got \[0"),
        (lambda: checks.finite("p", [0, np.inf, 0], (3,), 3), "p must be finite"),
        (lambda: checks.finite("p", [0, 0], (3,), 5), r"shape \(3,\) or of shape \(5, 3\), got shape \(2,\)"),
        (lambda: checks.finite("p", [[0, 0, 0], [0]], (3,), 2), "p must have rows of equal length"),
        (lambda: checks.finite("m", 10**400), "m holds a number too large"),
        (lambda: checks.positive("m", [1, 2, 0], rows=3), r"m\[2\] must be positive, got 0"),
        (lambda: checks.non_negative("f", -1), "f must be zero or positive"),
        (lambda: checks.within("m", np.nan, low=0, high=np.inf), "m must be between"),
        (lambda: checks.integers("tag", 1.5), "tag must be an integer"),
        (lambda: checks.integers("tag", 2**63), "tag must be between"),
        (lambda: checks.integers("tag", 2.0**63), "tag must be between"),
        (lambda: checks.integers("tag", [1, 2**70], rows=2), r"tag\[1\] must be between"),
        (lambda: checks.bits("mask", 2**32), "mask must be between"),
        (lambda: checks.flags("trigger", 2), "trigger must be True or False"),
        (lambda: checks.choice("motion", ["a", "c"], ("a", "b"), 2), r"motion\[1\] must be one of 'a', 'b'"),
        (lambda: checks.quaternion("q", [[0, 0, 0, 1], [0, 0, 0, 0]], 2), r"q\[1\] .* other than zero"),
    ],
)
def test_errors_name_the_argument_its_row_and_the_rule(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_bits_and_choices():
    assert checks.bits("mask", ~4) == 0xFFFFFFFB
    assert checks.choice("motion", ["b", "a"], ("a", "b"), 2).tolist() == [1, 0]
    assert checks.choice("motion", [], ("a", "b"), 0).shape == (0,)


def test_quaternions_are_normalized_unless_they_are_nearly_unit():
    nearly = [0, 0.6, 0, 0.8000005]
    result = checks.quaternion("q", [nearly, [0, 3e300, 0, 4e300], [0, 3e-300, 0, 4e-300]], 3)
    assert result[0].tolist() == nearly
    np.testing.assert_allclose(result[1:], [[0, 0.6, 0, 0.8]] * 2)
    turn = Rotation.from_rotvec([1, 2, 3])
    assert (checks.quaternion("q", turn) == turn.as_quat()).all()


def test_a_reading_refuses_writes_but_supports_augmented_assignment():
    reading = original = checks.frozen(np.zeros((2, 3)))
    for target in (reading, reading[0], reading.T):
        with pytest.raises(ValueError, match="read-only"):
            target[1] = 1
    reading += 1
    assert (reading == 1).all() and (original == 0).all()


@pytest.mark.parametrize(
    "derive",
    [
        *(np.negative, np.array, np.copy, np.zeros_like, np.sort, np.vstack, copy.copy, copy.deepcopy),
        *(lambda a: a.copy(), lambda a: a[[0]], lambda a: a.mean(axis=0), lambda a: a.astype(int)),
        *(lambda a: a @ a.T, lambda a: a > 0, lambda a: a.cumsum(), lambda a: pickle.loads(pickle.dumps(a))),
    ],
)
def test_what_is_derived_from_a_reading_is_plain(derive):
    result = derive(checks.frozen(np.ones((2, 3))))
    assert type(result) is np.ndarray and result.flags.writeable


def test_a_reading_prints_and_reduces_like_an_array():
    reading = checks.frozen(np.ones(2))
    assert repr(reading) == "array([1., 1.])"
    assert type(reading.sum()) is np.float64
