"""`skerry.Client`, as a program or a notebook uses it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import skerry
from skerry_client.text import printable
from skerry_operator.controller import journal
from tests.cli.project import manifest


@pytest.fixture
def client(tmp_path):
    with skerry.Client(tmp_path / "home") as client:
        yield client


def write(tmp_path, spec):
    (tmp_path / "block.yaml").write_text(manifest(spec))
    return tmp_path / "block.yaml"


async def test_it_works_inside_a_running_loop_and_keeps_types(client, tmp_path):
    spec = """
        parameters: {value: text}
        stages: [{name: echo, command: [sh, -c, 'echo "$0" > result.json', "${{ toJson(parameters.value) }}"]}]
    """
    seen = []
    (status,) = client.run(write(tmp_path, spec), {"value": [1, 2.5]}, on_status=seen.append)
    assert status.stages["echo"].result == [1, 2.5]
    assert seen[-1] == status == client.status("demo")


def test_ctrl_c_cancels_and_is_then_raised(client, tmp_path):
    pressed = []

    def press_once(status):
        if not pressed:
            pressed.append(status)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.run(write(tmp_path, "stages: [{name: nap, command: [sleep, '600']}]"), on_status=press_once)
    assert client.status("demo").phase == "Cancelled"


def test_a_fault_in_the_callers_code_leaves_the_block_cut_off(client, tmp_path):
    with pytest.raises(ZeroDivisionError):
        client.run(write(tmp_path, "stages: [{name: nap, command: [sleep, '600']}]"), on_status=lambda _: 1 / 0)
    assert client.status("demo").reason == "CutOff"


@pytest.mark.parametrize("destination", ["../out", "/out", "block.yaml/inside", "\udcff/name", "x" * 300])
def test_a_bad_destination_is_refused_before_anything_is_sent(client, tmp_path, destination):
    file = write(tmp_path, "stages: []")
    assert client.upload(file) == "block.yaml"
    with pytest.raises(skerry.Refused):
        client.upload(file, destination)
    assert list((tmp_path / "home/buffer/uploads").iterdir()) == []


@pytest.mark.parametrize("cpus", [0, -1, float("nan"), float("inf")])
def test_a_number_of_cpus_that_no_machine_has_is_refused(tmp_path, cpus):
    with pytest.raises(skerry.Refused, match="number of CPUs"):
        skerry.Client(tmp_path, cpus=cpus)


def test_history_is_whole_across_snapshots_and_while_it_grows(client, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SHORTEST_EPOCH", 1)
    spec = "stages: [{name: part, forEach: range(30), maxParallel: 2, command: [sleep, '0.02']}]"
    counts = []
    client.run(write(tmp_path, spec), on_status=lambda _: counts.append(len(list(client.events("demo")))))
    assert len(list((tmp_path / "home").rglob("history/*.jsonl"))) > 1
    assert counts == sorted(counts)
    with skerry.Client(tmp_path / "home") as fresh:
        assert list(fresh.events("demo")) == list(client.events("demo"))
    assert [(each.phase, len(each.launches)) for each in client.instances("demo")] == [("Succeeded", 1)] * 30


def test_a_long_log_comes_whole_and_mistaken_choices_are_named(client, tmp_path):
    client.run(write(tmp_path, "stages: [{name: count, forEach: [1], command: [seq, '1500000']}]"))
    parts = [text.content for text in client.logs("demo", "count")]
    assert len(parts) > 1 and all(part.endswith(b"\n") for part in parts)
    assert b"".join(parts).split() == [b"%d" % number for number in range(1, 1_500_001)]
    mistakes = {"its last is 0": {"index": 1}, "the last is 1": {"attempt": 2}, "mean 'main'": {"member": "man"}}
    for said, choice in mistakes.items():
        with pytest.raises(skerry.Refused, match=said):
            list(client.logs("demo", "count", **choice))


@given(st.text(st.sampled_from("\x1b[]0;1m\x07\x9b\r\n\tx\u202e\udc80é")))
def test_no_control_character_is_printed(text):
    assert all(character.isprintable() or character in "\n\t" for character in printable(text))
