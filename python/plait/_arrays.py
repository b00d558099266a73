"""NumPy's side of the passage between arrays and tensors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

REAL = (int, float, np.integer, np.floating, np.bool_)


class Pixels(np.ndarray[Any, np.dtype[np.uint8]]):
    """An array of uint8 in which 255 is white. A real input reads it as numbers from 0 to 1.

    Indexing, reshaping, copying and joining keep the mark. Arithmetic sees the bytes, and gives a plain array.
    """

    __array_priority__ = 1.0  # NumPy then gives this class to the result of `concatenate`.

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if plain.ndim == 0 else plain


def as_pixels(array: ArrayLike) -> Pixels:
    """Marks an array of uint8 as pixels, without a copy."""
    plain = np.asarray(array)
    if plain.dtype != np.uint8:
        raise TypeError(f"only an array of uint8 can be marked as pixels, not one of {plain.dtype}")
    return plain.view(Pixels)


def described(given: Any, array: NDArray[Any]) -> str:
    """Says what keeps `given`, which NumPy reads as `array`, from being an array of real numbers."""
    name = type(given).__name__
    if hasattr(given, "toarray"):
        return f"a sparse {name}; make it dense with its method `toarray`"
    if array.dtype.kind == "O" and array.ndim:
        index, item = next((index, item) for index, item in np.ndenumerate(array) if not isinstance(item, REAL))
        return f"{name} with {item!r:.40} at {list(index)}"
    return f"{name} of {'strings' if array.dtype.kind in 'SU' else array.dtype}"


def viewable(given: Any) -> NDArray[Any]:
    """The same numbers in a type and a layout that a tensor can view."""
    if np.ma.is_masked(given):
        raise ValueError("an array has masked elements; give them values with its method `filled`")
    array = np.asarray(given)
    kind, size = array.dtype.kind, array.dtype.itemsize
    dtype: type
    if kind in "bu" and size == 1:
        dtype = np.uint8
    elif kind == "u" and size == 8 and array.max(initial=0) > np.iinfo(np.int64).max:
        dtype = np.float64
    elif kind in "iu":
        dtype = np.int32 if np.can_cast(array.dtype, np.int32) else np.int64
    elif kind == "f":
        dtype = np.float32 if size <= 4 else np.float64
    elif kind == "O" and all(isinstance(item, REAL) for item in array.flat):
        dtype = np.float64  # This is what a pandas table of mixed columns gives.
    else:
        raise TypeError(f"an array of real numbers is needed, not {described(given, array)}")
    # The view drops an explicit byte order, which may be the native one.
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"]).view(dtype)


def is_writable(given: Any) -> bool:
    return bool(np.asarray(given).flags.writeable)
