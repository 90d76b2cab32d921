"""Checks what users pass in, and makes the read-only arrays that they get back.

Each check takes an argument's `name`, its `value` (any array-like) and the `shape` of one row, and returns a
new C-contiguous array. With `rows=None` the value must be exactly one row. With `rows=n` it may be one row,
which stands for all, or `n` rows; it comes back as it was, so the caller broadcasts. `ANY_LENGTH`, for `rows`
or in `shape`, accepts every length.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from jostle.constants import MAX_POSITION, UNIT_TOLERANCE

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Dimensions: TypeAlias = tuple[int, ...]
Scalar = TypeVar("Scalar", bound=np.generic)

ANY_LENGTH = -1
_LONGEST_ROW = 9  # numbers, in a 3 × 3 matrix


def _array(name: str, value: object, expected: str, kinds: str, element: type) -> NDArray[Any]:
    """Convert `value` to an array whose dtype is one of `kinds`, or whose objects are all `element`s."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length, got {reprlib.repr(value)}") from None
    if array.dtype.kind == "O" and all(isinstance(item, element) for item in array.flat):
        return array
    if array.size and array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be {expected}, got {reprlib.repr(value)}")
    return array


def numbers(name: str, value: object) -> Floats:
    """Convert `value` to float64, of any shape. Booleans, text and complex numbers are refused."""
    try:
        return _array(name, value, "numeric", "iuf", Real).astype(np.float64, order="C")
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for a float") from None


def _fits(found: Dimensions, wanted: Dimensions) -> bool:
    return len(found) == len(wanted) and all(w in (f, ANY_LENGTH) for f, w in zip(found, wanted, strict=True))


def shaped(
    name: str, array: NDArray[Scalar], shape: Dimensions = (), rows: int | None = None
) -> NDArray[Scalar]:
    """Return `array` if it is one row of `shape` or, where `rows` is given, that many rows.

    Otherwise raise.
    """
    if array.shape == shape or array.shape == (rows, *shape):
        return array
    if array.ndim and shape == (ANY_LENGTH, *array.shape[1:]):  # the quick way for a list of points
        return array
    allowed = [shape] if rows is None else [shape, (rows, *shape)]
    if any(_fits(array.shape, option) for option in allowed):
        return array
    if array.shape == (0,) and rows in (0, ANY_LENGTH):
        return array.reshape((0, *shape))
    wanted = " or ".join(f"of shape {option}" if option else "a single value" for option in allowed)
    raise ValueError(f"{name} must be {wanted.replace(str(ANY_LENGTH), 'n')}, got shape {array.shape}")


def require(name: str, array: NDArray[Any], holds: Any, rule: str, shape: Dimensions = ()) -> None:
    """Raise "`name` must be `rule`" for the first row of `array` in which the mask `holds` is false."""
    if np.count_nonzero(holds) == holds.size:  # on a few numbers, far quicker than all()
        return
    first = np.unravel_index(np.argmin(holds), holds.shape)
    row = first[: array.ndim - sum(length != ANY_LENGTH for length in shape)]
    place = f"[{', '.join(map(str, row))}]" if row else ""
    raise ValueError(f"{name}{place} must be {rule}, got {reprlib.repr(np.asarray(array[row]).tolist())}")


def finite(name: str, value: object, shape: Dimensions = (), rows: int | None = None) -> Floats:
    """Accept numbers that are neither infinite nor NaN."""
    array = shaped(name, numbers(name, value), shape, rows)
    require(name, array, np.isfinite(array), "finite", shape)
    return array


def positive(name: str, value: object, shape: Dimensions = (), rows: int | None = None) -> Floats:
    """Accept finite numbers above zero."""
    array = finite(name, value, shape, rows)
    require(name, array, array > 0, "positive", shape)
    return array


def non_negative(name: str, value: object, shape: Dimensions = (), rows: int | None = None) -> Floats:
    """Accept finite numbers from zero up."""
    array = finite(name, value, shape, rows)
    require(name, array, array >= 0, "zero or positive", shape)
    return array


def all_within(array: Floats, low: float, high: float) -> bool:
    """Say whether every number is from `low` to `high`. Python compares one row sooner than NumPy does."""
    if array.size > _LONGEST_ROW:
        return bool(array.min() >= low and array.max() <= high)
    for number in array.ravel().tolist():  # noqa: SIM110
        if not low <= number <= high:
            return False
    return True


def within(
    name: str, value: object, shape: Dimensions = (), rows: int | None = None, *, low: float, high: float
) -> Floats:
    """Accept numbers from `low` to `high`, both included. Infinity passes only if it is one of the two."""
    array = shaped(name, numbers(name, value), shape, rows)
    if not all_within(array, low, high):
        if np.isfinite([low, high]).all():
            require(name, array, np.isfinite(array), "finite", shape)
        sign = "positive and " if low > 0 else ""
        require(name, array, (array >= low) & (array <= high), f"{sign}between {low:g} and {high:g}", shape)
    return array


def position(name: str, value: object, rows: int | None = None) -> Floats:
    """Accept points in a world, in m."""
    return within(name, value, (3,), rows, low=-MAX_POSITION, high=MAX_POSITION)


def common_length(lengths: Mapping[str, int], subject: str, noun: str) -> int:
    """Return the number of rows on which these arguments must agree, or 1 if none has rows."""
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"{subject} must have one row for each {noun}, or be a single value, but {listed}")
    return next(iter(lengths.values()), 1)


def integers(
    name: str,
    value: object,
    shape: Dimensions = (),
    rows: int | None = None,
    *,
    low: int = -(2**63),
    high: int = 2**63 - 1,
) -> Ints:
    """Accept whole numbers from `low` to `high`, both included, as int64. Whole floats pass too."""
    array = shaped(name, _array(name, value, "an integer", "iuf", Integral), shape, rows)
    if array.dtype.kind == "f":
        array = array.astype(np.float64)
        require(name, array, array == np.floor(array), "an integer", shape)
    require(name, array, np.asarray((array >= low) & (array < high + 1)), f"between {low} and {high}", shape)
    return array.astype(np.int64, order="C")


def bits(name: str, value: object, rows: int | None = None) -> NDArray[np.uint32]:
    """Accept sets of 32 bits. A negative number is in two's complement, so `~4` is every bit but one."""
    return integers(name, value, (), rows, low=-(2**32), high=2**32 - 1).astype(np.uint32)


def flags(name: str, value: object, shape: Dimensions = (), rows: int | None = None) -> NDArray[np.bool_]:
    """Accept booleans, and 0 and 1 as such."""
    array = shaped(name, _array(name, value, "True or False", "biu", bool), shape, rows)
    if array.dtype.kind != "b":
        require(name, array, np.asarray((array == 0) | (array == 1)), "True or False", shape)
    return array.astype(np.bool_, order="C")


def choice(name: str, value: object, options: Sequence[str], rows: int | None = None) -> Ints:
    """Accept words, and return the index in `options` of each."""
    expected = "one of " + ", ".join(map(repr, options))
    words = shaped(name, _array(name, value, expected, "UT", str), (), rows)
    matches = words.astype(object if not words.size else words.dtype)[..., None] == np.array(options)
    require(name, words, matches.any(axis=-1), expected)
    return np.asarray(matches.argmax(axis=-1), np.int64)


def unwrap_rotation(value: Any) -> Any:
    """Return the quaternions of a SciPy `Rotation`. Any other value comes back as it is."""
    return value.as_quat() if hasattr(value, "as_quat") else value


def quaternion(name: str, value: object, rows: int | None = None) -> Floats:
    """Accept quaternions (`xyzw`) other than zero, or a SciPy `Rotation`, and normalize them.

    One whose length is within 1e-6 of 1 keeps its bits, so that a reading can be assigned back exactly.
    """
    array = finite(name, unwrap_rotation(value), (4,), rows)
    largest = np.abs(array).max(axis=-1, keepdims=True)
    require(name, array, largest > 0, "a quaternion (x, y, z, w) other than zero", (4,))
    scaled = array / largest  # so that the squares neither overflow nor vanish
    length = np.sqrt((scaled * scaled).sum(axis=-1, keepdims=True))
    is_unit = np.abs(length * np.minimum(largest, 2.0) - 1) <= UNIT_TOLERANCE
    return np.where(is_unit, array, scaled / length)


def unit_vector(name: str, value: object) -> Floats:
    """Accept one vector other than zero, and normalize it."""
    array = finite(name, value, (3,))
    largest = np.abs(array).max(keepdims=True)
    require(name, array, largest > 0, "other than zero", (3,))
    scaled: Floats = array / largest
    return scaled / float(np.sqrt((scaled * scaled).sum()))


def _plain(value: Any) -> Any:
    """Turn a `_Reading` into an ordinary array, and leave any other value alone."""
    return value.view(np.ndarray) if isinstance(value, _Reading) else value


def _on_plain(method: str) -> Callable[..., Any]:
    """Return a method that runs `method` of the plain array."""
    return lambda self, *args, **kwargs: getattr(_plain(self), method)(*args, **kwargs)


class _Reading(np.ndarray[Any, Any]):
    """A read-only array on which `a += b` means `a = a + b`, and whose results are plain arrays."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return _plain(array)[()] if return_scalar or array.ndim == 0 else _plain(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _plain(super().__array_function__(function, types, tuple(map(_plain, args)), kwargs))

    def __getitem__(self, index: Any) -> Any:
        item = _plain(self)[index]
        is_view = isinstance(item, np.ndarray) and not item.flags.writeable
        return item.view(_Reading) if is_view else item

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).copy().__reduce_ex__(protocol)


for _method in (
    *("__copy__", "__deepcopy__", "__repr__", "__str__", "argmax", "argmin", "argpartition", "argsort"),
    *("astype", "compress", "copy", "dot", "flatten", "repeat", "round", "take"),
):
    setattr(_Reading, _method, _on_plain(_method))
for _operator in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    setattr(_Reading, f"__i{_operator}__", _on_plain(f"__{_operator}__"))


def frozen_bytes(data: bytes, shape: Dimensions, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Make what `frozen` makes from bytes, without a copy."""
    return _Reading(shape, dtype, data)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Make a read-only copy, so that `ball.position[2] = 1` raises instead of doing nothing in silence.

    `ball.position += v` still works, and whatever is computed from the copy is a plain, writable array.
    """
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy.view(_Reading)
