"""Flagging and calibrating a stream as it arrives. Both work on the published copy, never on what is stored."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.flagging import outliers
from skerry_radio.gains import Slots
from skerry_radio.receive.records import Origin, Record, origin_of
from skerry_radio.sky import Sky
from skerry_radio.solver import BaselineSums
from skerry_radio.store import FORMAT
from skerry_radio.visibilities import Visibilities

GATHERED_BYTES = 16 << 20


def flag(ctx: Context, sigma: float = 7.0, seconds: float = 60) -> dict[str, Any]:
    """Stage: the heaps on `raw`, gathered by window for `seconds` and less their outliers, to `flagged`."""
    Slots.choose(0, seconds, 1)  # refuses a bad `seconds` before any heap is read
    flagged = 0
    for origin, whole in _gather((Record.from_message(message.value) for message in ctx.queue("raw")), seconds):
        part = whole.usable()
        if len(part.time):
            bad = outliers(part, Slots.choose(origin.start, seconds, 1), sigma)
            flagged += (count := int(bad.any(axis=2).sum()))
            ctx.count("flagged", count)
            part = replace(part, weight=part.weight * ~bad)
            ctx.queue("flagged").put({"antennas": origin.antennas, "visibilities": vars(part)})
    return {"flagged": flagged}


def calibrate(ctx: Context, flux: float = 1.0) -> dict[str, Any]:
    """Stage: gains for each message on `flagged`, as quality metrics on `quality` and in out/quality.

    The model is the sky in in/truth, or else a point of `flux` Jy at the phase centre.
    """
    sky = Sky.given(ctx, flux)
    solutions = 0
    # A file for each attempt, so that a line cut short by a kill is never run into.
    number = len(list(ctx.outputs["quality"].iterdir()))
    with (ctx.outputs["quality"] / f"{number}.jsonl").open("w", encoding="utf-8", buffering=1) as file:
        for message in ctx.queue("flagged"):
            metrics = quality(Visibilities(**message.value["visibilities"]), message.value["antennas"], sky)
            file.write(json.dumps(metrics) + "\n")
            ctx.queue("quality").put(metrics)
            ctx.count("solutions")
            solutions += 1
    return {"solutions": solutions}


def quality(part: Visibilities, antennas: list[str], sky: Sky) -> dict[str, Any]:
    """One gain for each antenna and hand, and how much of the data they and the model leave unexplained."""
    model = sky.predict(part.uvw, part.frequencies)
    gains = BaselineSums.of(len(antennas), part.antenna1, part.antenna2, part.data, part.weight, model).solve()
    response = (gains[:, part.antenna1] * gains[:, part.antenna2].conj()).T[:, None, :]
    weight = part.weight * (response != 0)
    power = (weight * np.abs(part.data) ** 2).sum()
    left = (weight * np.abs(part.data - response * model[..., None]) ** 2).sum()
    return {
        "format": FORMAT,
        "start": float(part.time.min()),
        "end": float(part.time.max()),
        "window": int(part.window),
        "flaggedFraction": float((part.weight.min(axis=2) == 0).mean()),
        "residual": float(np.sqrt(left / power)) if power else None,
        "amplitude": dict(zip(antennas, np.abs(gains).T.round(5).tolist(), strict=True)),
        "phase": dict(zip(antennas, np.angle(gains, deg=True).T.round(3).tolist(), strict=True)),
    }


def _gather(records: Iterable[Record], seconds: float) -> Iterator[tuple[Origin, Visibilities]]:
    """Each window's rows, when an interval has passed or they fill GATHERED_BYTES. Late heaps join the current ones."""
    windows: dict[object, list[Visibilities]] = {}
    interval, size = -np.inf, 0
    for record in records:
        if not (part := record.visibilities):
            continue
        origin = origin_of(record.text)
        reached = (record.time - origin.start) // seconds
        if reached > interval or size > GATHERED_BYTES:
            yield from ((origin, Visibilities.joined(parts)) for parts in windows.values())
            windows, interval, size = {}, max(reached, interval), 0
        windows.setdefault((part.window, part.frequencies.tobytes(), part.data.shape[2]), []).append(part)
        size += record.size
    yield from ((origin, Visibilities.joined(parts)) for parts in windows.values())
