"""A journal that a power cut has damaged, and what must be on the disk before the journal is."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry.flow import source
from tests.flow.activities import RunningTotal
from tests.flow.test_persistence import Crash, Work
from tests.queues.test_power_cuts import HEAD, cut_short, zero_a_part, zero_the_end


@settings(max_examples=20)
@given(spoil=st.sampled_from([cut_short, zero_the_end, zero_a_part]), share=st.floats(0, 0.99))
def test_a_damaged_journal_leads_to_the_undisturbed_result(spoil, share):
    def run(work, folder):
        return source(range(12)).map(work).stateful(RunningTotal).collect("all").persistent(lag=0).run(journal=folder)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with suppress(Crash):
            run(Work(fatal=10), folder)
        data = (file := folder / "run-1" / "0.log").read_bytes()
        file.write_bytes(spoil(data, HEAD + int(share * (len(data) - HEAD))))
        assert run(Work(), folder) == run(Work(), folder / "undisturbed")
        run(again := Work(), folder)
        assert again.done == []


def test_what_a_sink_wrote_is_synced_before_its_firing_is(tmp_path, monkeypatch):
    synced, fsync = [], os.fsync

    def note(file):
        synced.append(os.fstat(file).st_ino)
        fsync(file)

    def function(ctx):
        sink = source(["first"]).sink(lambda name: (ctx.outputs["raw"] / name).write_text(name), once=True)
        return sink.persistent(lag=0)

    monkeypatch.setattr(os, "fsync", note)
    done = testing.run(function, engine="stream", outputs=["raw"], journal=tmp_path)
    journal = (tmp_path / "run-1" / "0.log").stat().st_ino
    assert journal in synced[synced.index((done.outputs["raw"] / "first").stat().st_ino) :]
    assert done.outputs["raw"].stat().st_ino in synced
