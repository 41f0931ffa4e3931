"""Visibilities as SPEAD heaps. Each heap that we send describes its items, so it can be read with no other."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import spead2
import spead2.recv
import spead2.send

from skerry_radio.receive.records import Origin, Record, origin_of
from skerry_radio.visibilities import Visibilities

FLAVOUR = spead2.Flavour(4, 64, 48)
ITEMS: dict[str, tuple[type[np.generic], str]] = {
    "observation": (np.uint8, "telescope, field, antennas and start, as JSON"),
    "sequence": (np.int64, "this heap's number among those with data, from 0"),
    "time": (np.float64, "MJD, in seconds"),
    "window": (np.int32, "the spectral window"),
    "frequencies": (np.float64, "(channel) Hz, rising"),
    "antenna1": (np.int32, "(row)"),
    "antenna2": (np.int32, "(row)"),
    "uvw": (np.float64, "(row, 3) metres"),
    "data": (np.complex64, "(row, channel, hand) Jy"),
    "weight": (np.float32, "(row, channel, hand) 0 is a flag"),
    "heaps": (np.int64, "in the stop heap, how many heaps had data"),
}
_IDS = {name: number for number, name in enumerate(ITEMS, 0x6000)}
_MOST_DESCRIPTORS = 1024


@dataclass(frozen=True)
class Stop:
    heaps: int | None
    """How many heaps with data were sent, if the sender says."""


def data_heap(origin: Origin, sequence: int, part: Visibilities) -> spead2.send.Heap:
    """`part` is one time stamp of a whole window."""
    values = {name: value for name, value in vars(part).items() if name in ITEMS}
    observation = np.frombuffer(origin.model_dump_json().encode(), np.uint8)
    return _heap(values | {"observation": observation, "sequence": sequence, "time": part.time[0]})


def start_heap() -> spead2.send.Heap:
    heap = _heap({})
    heap.add_start()
    return heap


def stop_heap(heaps: int) -> spead2.send.Heap:
    heap = _heap({"heaps": heaps})
    heap.add_end()
    return heap


def _heap(values: dict[str, Any]) -> spead2.send.Heap:
    heap = spead2.send.Heap(FLAVOUR)
    for name, value in values.items():
        dtype, description = ITEMS[name]
        array = np.asarray(value, dtype, order="C")
        item = spead2.Item(_IDS[name], name, description, array.shape, dtype=array.dtype, value=array)
        heap.add_descriptor(item)
        heap.add_item(item)
    return heap


class Decoder:
    """Finds items by the names in their descriptors. Unlike spead2.ItemGroup, it parses a repeated one only once."""

    def __init__(self) -> None:
        self._items: dict[int, spead2.Item] = {}
        self._parsed: dict[tuple[object, ...], spead2.Item] = {}
        self._observation: str | None = None

    def decode(self, heap: spead2.recv.Heap) -> list[Record | Stop]:
        """Its data and its stop, as far as it has them. Raises if it is unreadable."""
        flavour = heap.flavour
        for descriptor in heap.get_descriptors():
            self._describe(descriptor, flavour)
        values, undescribed = {}, False
        for raw in heap.get_items():
            if (item := self._items.get(raw.id)) is None:
                undescribed |= raw.id > spead2.STREAM_CTRL_ID
            elif item.name in ITEMS:
                values[item.name] = _value(item, raw)
        stop = [Stop(int(values["heaps"]) if "heaps" in values else None)] if heap.is_end_of_stream() else []
        if (observation := values.get("observation")) is not None:
            self._observation = observation if isinstance(observation, str) else observation.tobytes().decode()
        if "data" in values:
            return [self._record(values), *stop]
        if undescribed and not stop:
            raise ValueError("its items have had no descriptors")
        return [*stop]

    def _describe(self, raw: "spead2.RawDescriptor", flavour: spead2.Flavour) -> None:
        key = (raw.id, raw.name, raw.numpy_header or (*raw.format, *raw.shape))
        if key not in self._parsed:
            if len(self._parsed) >= _MOST_DESCRIPTORS:
                self._parsed.clear()
            self._parsed[key] = spead2.Item.from_raw(raw, flavour)
        self._items[raw.id] = self._parsed[key]

    def _record(self, values: dict[str, Any]) -> Record:
        if self._observation is None:
            raise ValueError("no `observation` item has come yet")
        # A value is never carried over from an earlier heap: the one that changed it may have been lost.
        if missing := ITEMS.keys() - values.keys() - {"observation", "heaps"}:
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        arrays = {name: np.asarray(value, ITEMS[name][0]) for name, value in values.items() if name != "observation"}
        time, sequence = float(arrays.pop("time")), int(arrays.pop("sequence"))
        if not math.isfinite(time) or sequence < 0:
            raise ValueError(f"it has time {time} and sequence {sequence}")
        rows, channels, _ = _check_shapes(arrays)
        _check_antennas(arrays["antenna1"].tobytes() + arrays["antenna2"].tobytes(), self._observation)
        window, places = int(arrays.pop("window")), np.arange(channels, dtype=np.int32)
        part = Visibilities(window=window, channels=places, time=np.full(rows, time), **arrays)
        return Record("spead", time, self._observation, sequence=sequence, visibilities=part)


def _value(item: spead2.Item, raw: "spead2.recv.RawItem") -> Any:
    if item.dtype is None:
        item.set_from_raw(raw)
        return item.value
    # An immediate is padded at its head.
    padding = memoryview(raw).nbytes - math.prod(item.shape) * item.dtype.itemsize if raw.is_immediate else 0  # type: ignore[arg-type]
    return np.ndarray(item.shape, item.dtype, raw, padding, None, item.order)  # type: ignore[arg-type]


@lru_cache(maxsize=16)  # heap after heap has the same baselines
def _check_antennas(numbers: bytes, observation: str) -> None:
    antennas = np.frombuffer(numbers, np.int32)
    if antennas.min() < 0 or antennas.max() >= len(origin_of(observation).antennas):
        raise ValueError("it names an antenna that the observation does not have")


def _check_shapes(arrays: dict[str, Any]) -> tuple[int, int, int]:
    shape = arrays["data"].shape
    if len(shape) != 3 or 0 in shape or shape[2] > 2:
        raise ValueError(f"`data` has shape {shape}, and must be (row, channel, one or two hands)")
    rows, channels, hands = shape
    wanted = {"weight": shape, "uvw": (rows, 3), "antenna1": (rows,), "antenna2": (rows,), "frequencies": (channels,)}
    for name, expected in wanted.items():
        if arrays[name].shape != expected:
            raise ValueError(f"`{name}` has shape {arrays[name].shape}, and `data` needs {expected}")
    return rows, channels, hands
