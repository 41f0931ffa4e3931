"""Intermediate data leaves the buffer when nothing can need it, and is made again if a rerun does."""

from pathlib import Path

import yaml

from tests.cli.project import delivered, of_stages

# Counts the large files in the buffer, each once however many names it has. What is in the trash is on its way out.
_COPIES = 'find "$HERE/.skerry/buffer/blocks" -size +100M -printf "%i\\n" | sort -u | wc -l > result.json'


def chain(length, script, **last):
    stages = [
        {"name": f"s{n}", "command": ["sh", "-ec", script], "outputs": {"x": {}}}
        | ({"inputs": {"x": {"from": f"s{n - 1}.x"}}} if n else {})
        for n in range(length)
    ]
    stages[-1] |= {"outputs": {"x": {"product": True}}, **last}
    return stages


def test_a_chain_that_passes_200_mb_along_never_holds_more_than_three_copies(project):
    script = f"if [ -e in/x ]; then cat in/x/data; else head -c 200000000 /dev/zero; fi > out/x/data; {_COPIES}"
    status = project.run(yaml.safe_dump({"stages": chain(10, script)}))
    assert list(of_stages(status, "result").values()) == [1] + [2] * 9
    left = [path for path in (project / ".skerry").rglob("data") if path.is_file()]
    assert left == [Path(status["products"]["s9.x"], "data")]
    left[0].unlink()


def test_a_shared_input_outlives_readers_that_take_turns(project):
    project.write("sky.txt", "sky\n")
    status = project.run("""
        stages:
          - {name: make, command: [sh, -c, echo model > out/x/file], outputs: {x: {}}}
          - name: read
            forEach: range(5)
            maxParallel: 1
            command: [sh, -ec, 'cat in/*/* > out/z/both']
            inputs: {a: {from: make.x}, b: {url: sky.txt}}
            outputs: {z: {product: true}}
    """)
    assert [delivered(status, "read.z", f"{index}/both") for index in range(5)] == ["model\nsky\n"] * 5
    events = project.json("events", "demo")
    assert sum(event["event"] == "Sent" for event in events) == 1, "the file was staged more than once"
    assert not [path for path in (project / ".skerry/buffer/blocks").glob("*/*/data/**/*") if path.is_file()]


_APPEND = 'cat in/x/log > out/x/log 2>/dev/null || true; echo "$SKERRY_STAGE$SUFFIX" >> out/x/log'


def test_a_rerun_after_freeing_recomputes_just_what_it_needs(project):
    aside = {"name": "aside", "command": ["true"], "inputs": {"x": {"from": "s0.x"}}, "outputs": {"x": {}}}
    stages = [*chain(3, _APPEND, env={"SUFFIX": "${{ parameters.suffix }}"}), aside]
    project.run(yaml.safe_dump({"parameters": {"suffix": "a"}, "stages": stages}))
    assert set(of_stages(project.rerun(), "attempts").values()) == {0}

    status = project.rerun("-p", "suffix=b")
    assert of_stages(status, "attempts") == {"s0": 1, "s1": 1, "s2": 1, "aside": 0}
    assert status["stages"]["s0"]["rerun"] == ["its output was freed, and is needed"]
    assert delivered(status, "s2.x", "log") == "s0\ns1\ns2b\n"


def test_a_rerun_takes_a_product_back_unless_it_was_touched(project):
    stages = chain(3, _APPEND)
    stages[1]["outputs"] = {"x": {"product": True}}
    first = project.run(yaml.safe_dump({"stages": stages}))
    assert of_stages(project.rerun("--from", "s2"), "attempts") == {"s0": 0, "s1": 0, "s2": 1}

    Path(first["products"]["s1.x"], "log").write_text("xx\nxx\n")
    status = project.rerun("--from", "s2")
    assert of_stages(status, "attempts") == {"s0": 1, "s1": 1, "s2": 1}
    assert delivered(status, "s2.x", "log") == "s0\ns1\ns2\n"


def test_a_failed_block_keeps_what_its_rerun_needs(project):
    stages = chain(3, f'[ $SKERRY_STAGE != s2 ] || [ -e "$HERE/mended" ]; {_APPEND}')
    project.run(yaml.safe_dump({"stages": stages}), code=1)
    project.write("mended")
    assert of_stages(project.rerun("--failed"), "attempts") == {"s0": 0, "s1": 0, "s2": 1}


def test_an_output_larger_than_the_buffer_is_refused_at_once(project):
    status = project.run("stages: [{name: a, command: ['true'], outputs: {x: {size: 900Pi}}}]", code=1)
    assert status["reason"] == "CannotStart" and "can never fit" in status["message"]
