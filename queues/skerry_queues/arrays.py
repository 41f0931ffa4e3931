"""NumPy arrays as a description of their type and their raw bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Other subclasses hold more than their data, such as a mask or a unit, and would arrive without it.
_PLAIN = (np.ndarray, np.memmap, np.recarray)


def is_scalar(value: object) -> bool:
    return isinstance(value, np.generic)


def plain(value: NDArray[Any] | np.generic) -> NDArray[Any]:
    """The value as an ordinary array, if its bytes say all there is to say about it."""
    if not is_scalar(value) and type(value) not in _PLAIN:
        raise TypeError(
            f"a queue cannot carry a {type(value).__name__}, which is more than a plain array: "
            "send its data, and any mask or unit, in a dict"
        )
    array = np.asarray(value)
    if array.dtype.hasobject or _dtype(describe(array.dtype)) != array.dtype:
        raise TypeError(f"a queue cannot carry an array of dtype {array.dtype}: convert it, or send a list")
    return array


def raw_bytes(array: NDArray[Any]) -> bytes | memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data if array.nbytes else b""


def restore(data: memoryview, description: list[Any], shape: list[int]) -> NDArray[Any]:
    """A writable, aligned array with memory of its own."""
    return np.ndarray(shape, _dtype(description), data).copy()


def describe(dtype: np.dtype[Any]) -> list[Any]:
    """A dtype in JSON. NumPy's own `descr` cannot say that fields are out of order, as in `table[["b", "a"]]`."""
    if dtype.subdtype:
        return ["block", describe(dtype.subdtype[0]), dtype.subdtype[1]]
    if dtype.names is None or dtype.fields is None:
        return ["simple", dtype.str]
    fields = [[name, describe(dtype[name]), *dtype.fields[name][1:]] for name in dtype.names]
    return ["record", fields, dtype.itemsize]


def _dtype(description: list[Any]) -> np.dtype[Any]:
    specification: Any
    match description:
        case ["block", base, shape]:
            specification = (_dtype(base), tuple(shape))
        case ["record", fields, size]:
            specification = {
                "names": [field[0] for field in fields],
                "formats": [_dtype(field[1]) for field in fields],
                "offsets": [field[2] for field in fields],
                "titles": [field[3] if len(field) > 3 else None for field in fields],
                "itemsize": size,
            }
        case _:
            specification = description[1]
    dtype: np.dtype[Any] = np.dtype(specification)
    if dtype.hasobject:
        raise TypeError("an array of Python objects cannot be read from bytes")
    return dtype
