"""Calibration over Data Queues: sub-band engines stream visibilities to an MPI solver, and get gains back."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skerry import Context
from skerry_radio.gains import GainTable, Slot, Slots
from skerry_radio.sky import Sky
from skerry_radio.solver import BaselineSums, add_to, require_solution
from skerry_radio.store import load_arrays, numbered
from skerry_radio.visibilities import Observation, Visibilities, read_band

MESSAGE_SAMPLES = 16_384


def sub_band(ctx: Context, seconds: float, channels: int, flux: float = 1.0) -> dict[str, Any]:
    """Stage: publish in/band and its model on `visibilities`, then write the table from `gains` to out/gains.

    The model is the sky in in/truth, or else a point of `flux` Jy at the phase centre.
    """
    band = ctx.inputs["band"]
    observation = Observation.load(band)
    sky = Sky.given(ctx, flux)
    slots = Slots.choose(observation.start, seconds, channels)
    queue, sent = ctx.queue("visibilities"), []
    for value in messages(band, slots, sky):
        queue.put(value)
        sent.append(Slot(*value["slot"]))
    # The solver answers only when every sub-band has ended its stream.
    queue.close()

    gains = {Slot(*message.value["slot"]): message.value["gains"] for message in ctx.queue("gains")}
    table = GainTable.of(observation.antennas, slots, {slot: gains[slot] for slot in sent})
    table.save(ctx.outputs["gains"])
    return {
        "messages": len(sent),
        "misfitBefore": misfit(read_band(band), sky),
        "misfitAfter": misfit(map(table.apply, read_band(band)), sky),
    }


def solve(ctx: Context) -> dict[str, Any]:
    """Stage, on MPI: each rank sums its share of `visibilities`, then solves its share of the slots for `gains`."""
    comm, received = ctx.comm, 0
    sums: dict[Slot, BaselineSums] = {}
    for message in ctx.queue("visibilities"):
        arrays = dict(message.value)
        add_to(sums, Slot(*arrays.pop("slot")), BaselineSums.of(**arrays))
        received += 1

    # Any rank may hold part of any slot, so each sends its parts to the slot's owner.
    slots = sorted(set().union(*comm.allgather(set(sums))))
    shares = [{slot: sums[slot] for slot in slots[rank :: comm.size] if slot in sums} for rank in range(comm.size)]
    owned: dict[Slot, BaselineSums] = {}
    for share in comm.alltoall(shares):
        for slot, partial in share.items():
            add_to(owned, slot, partial)
    for slot, total in owned.items():
        ctx.queue("gains").put({"slot": list(slot), "gains": total.solve()})
    return {"ranks": comm.allgather({"messages": received, "solutions": len(owned)})}


def report(ctx: Context) -> dict[str, Any]:
    """Stage: the sub-bands' tables in in/gains as one, in out/gains. With in/truth, a comparison with it too."""
    tables = [GainTable.load(folder) for folder in numbered(ctx.inputs["gains"])]
    gains = {solution.slot: solution.gains() for table in tables for solution in table.solutions}
    require_solution(gains.values())
    table = GainTable.of(tables[0].antennas, tables[0].slots, gains)
    table.save(ctx.outputs["gains"])
    result: dict[str, Any] = {"solutions": len(gains)}
    if "truth" in ctx.inputs:
        rows = list(table.compare(load_arrays(ctx.inputs["truth"] / "gains.npz")["gains"]))
        result["gainError"] = max(row["error"] for row in rows)
        with (ctx.outputs["gains"] / "comparison.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return result


def misfit(parts: Iterable[Visibilities], sky: Sky) -> float:
    """The rms of Stokes I less the model, times the root of the weight, so that scaling by gains does not count."""
    squares = total = 0.0
    for part in parts:
        data, weight = part.stokes_i()
        squares += (weight * abs(data - sky.predict(part.uvw, part.frequencies)) ** 2).sum()
        total += (weight > 0).sum()
    return float((squares / total) ** 0.5) if total else 0.0


def messages(band: Path, slots: Slots, sky: Sky) -> Iterator[dict[str, Any]]:
    """A sub-band in small pieces, each within one slot, and each with the model's visibilities."""
    antennas = len(Observation.load(band).antennas)
    for part in read_band(band):
        for slot, rows, channels in slots.cut(part):
            step = max(1, MESSAGE_SAMPLES // len(channels))
            for first in range(0, len(rows), step):
                piece = part.select(rows[first : first + step], channels)
                yield {
                    "slot": list(slot),
                    "antennas": antennas,
                    "antenna1": piece.antenna1,
                    "antenna2": piece.antenna2,
                    "data": piece.data,
                    "weight": piece.weight,
                    "model": sky.predict(piece.uvw, piece.frequencies),
                }
