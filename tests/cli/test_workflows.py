"""Fans, conditions, loops, templates and dependencies, with real programs."""

import json

from tests.cli.project import delivered, of_stages
from tests.waiting import wait_until


def test_empty_and_skipped_branches(project):
    status = project.run("""
        stages:
        - {name: none, forEach: [], command: ['false'], outputs: {part: {}}}
        - {name: count, command: [sh, -c, 'ls in/parts | wc -l > result.json'], inputs: {parts: {from: none.part}}}
        - {name: unwanted, when: 'false', forEach: [1, 2], command: ['false'], outputs: {part: {}}}
        - {name: gather, command: ['false'], inputs: {parts: {from: unwanted.part}}}
        - {name: left, when: stages.count.result == 0, command: [sh, -c, 'echo 1 > out/o/n'], outputs: {o: {}}}
        - {name: right, when: stages.count.result != 0, command: [sh, -c, 'echo 2 > out/o/n'], outputs: {o: {}}}
        - name: merge
          join: active
          command: [sh, -c, 'cat in/*/n > result.json']
          inputs: {left: {from: left.o}, right: {from: right.o}}
    """)
    skipped = {name for name, phase in of_stages(status, "phase").items() if phase != "Succeeded"}
    assert skipped == {"unwanted", "gather", "right"}
    assert {status["stages"][name]["phase"] for name in skipped} == {"Skipped"}
    assert [status["stages"][name]["result"] for name in ("none", "count", "merge")] == [[], 0, 1]


def test_a_loop_in_a_fan_and_a_fan_in_a_loop(project):
    status = project.run("""
        stages:
        - name: fields
          forEach: [2, 3]
          stages:
          - name: climb
            loop: {until: stages.step.result >= item}
            stages:
            - name: step
              command: [sh, -c, 'echo $(( $(cat in/last/n || echo 0) + 1 )) | tee out/count/n > result.json']
              inputs: {last: {from: step.count, previous: true}}
              outputs: {count: {}}
        - name: rounds
          loop: {maxIterations: 2}
          stages:
          - name: band
            forEach: range(3)
            command: [sh, -c, 'echo $1 | tee result.json', sh, "${{ 10 * iteration + index }}"]
    """)
    assert (status["stages"]["step"]["result"], status["stages"]["step"]["attempts"]) == ([2, 3], 5)
    assert (status["stages"]["band"]["result"], status["stages"]["band"]["attempts"]) == ([10, 11, 12], 6)
    assert project.skerry("logs", "demo", "band", "--index", "2").stdout == "band.0.2 | 2\nband.1.2 | 12\n"


def test_an_expression_that_fails_at_run_time_is_quoted(project):
    spec = """
        stages:
        - {name: measure, command: [sh, -c, 'echo {} > result.json']}
        - {name: use, command: [echo, "${{ stages.measure.result.peak }}"]}
    """
    assert "`stages.measure.result.peak`" in project.run(spec, code=1)["message"]


def test_templates_copies_and_glob_order(project):
    status = project.run("""
        templates:
          numbered:
            parameters: {count: 1}
            stages:
            - name: part
              forEach: range(parameters.count)
              command: [sh, -c, 'echo $SKERRY_INDEX | tee out/number/text']
              outputs: {number: {}}
        stages:
        - {name: many, use: numbered, with: {count: 11}}
        - name: edit
          command: [sh, -c, 'echo edited > out/copy/0/text']
          inputs: {parts: {from: many.number}}
          outputs: {copy: {copyOf: parts, product: true}}
        - name: join
          after: [edit]
          command: [sh, -c, 'cat "$@" > out/all/text', sh, {glob: in/parts/*/text}]
          inputs: {parts: {from: many.number}}
          outputs: {all: {product: true}}
    """)
    assert delivered(status, "join.all", "text").split() == [str(number) for number in range(11)]
    assert [delivered(status, "edit.copy", f"{number}/text") for number in (0, 10)] == ["edited\n", "10\n"]
    assert project.skerry("logs", "demo", "many.part", "--index", "10").stdout == "10\n"


def test_max_parallel_holds_for_a_fan_and_for_a_block(project):
    work = "command: [sh, -c, 'mkdir $HERE/$SKERRY_BLOCK && sleep 0.05 && rmdir $HERE/$SKERRY_BLOCK']"
    project.block(
        fan=f"stages: [{{name: alone, forEach: range(4), maxParallel: 1, {work}}}]",
        whole=f"maxParallel: 1\nstages: [{{name: a, forEach: range(2), {work}}}, {{name: b, {work}}}]",
    )
    assert [status["done"] for status in project.json("run", "block.yaml", "--cpus", "8")] == [4, 3]


def test_blocks_of_one_file_hand_on_products_and_failures(project):
    project.block(
        user="stages: [{name: use, command: [cp, in/scale/n, result.json], inputs: {scale: {from: maker/fit.scale}}}]",
        maker="stages: [{name: fit, command: [sh, -c, 'echo 42 > out/scale/n'], outputs: {scale: {product: true}}}]",
        broken="stages: [{name: fall, command: ['false']}]",
        hopeful="dependsOn: [broken]\nstages: [{name: never, command: ['true']}]",
    )
    user, maker, broken, hopeful = project.json("run", "block.yaml", code=1)
    assert (user["stages"]["use"]["result"], maker["phase"], broken["phase"]) == (42, "Succeeded", "Failed")
    assert (hopeful["phase"], hopeful["stages"]["never"]["attempts"]) == ("Failed", 0)
    assert "the block broken, which it needs, failed" in hopeful["message"]


def test_two_blocks_that_depend_on_each_other(project):
    hen, egg = (f"dependsOn: [{other}]\nstages: [{{name: s, command: ['true']}}]" for other in ("egg", "hen"))
    project.block(hen=hen, egg=egg)
    assert "in a cycle" in project.skerry("run", "block.yaml", code=2).stderr

    project.block(hen=hen, file="hen.yaml")
    project.block(egg=egg, file="egg.yaml")
    waiting = project.start("run", "hen.yaml", "--json")
    wait_until(lambda: "waits for the block egg" in waiting.stderr.readline())
    (second,) = project.json("run", "egg.yaml", code=1)
    for status in (second, json.loads(project.finish(waiting, 1).stdout)):
        assert "in a cycle" in status["message"]
