"""Each thing that can be wrong with a block: its line, its cause, and the fix."""

import pytest

from skerry_model.compiler.block import check_block
from skerry_model.compiler.parameters import Typed
from skerry_model.problems import Invalid
from tests.model.blocks import block, problems, read

AROUND = """
parameters: {bands: 4, field-name: a}
stages:
  - {name: split, command: [x], outputs: {bands: {}}}
  - name: pair
    forEach: [1, 2]
    stages: [{name: left, command: [x], outputs: {o: {}}}, {name: right, command: [x], outputs: {o: {}}}]
  - name: tested
    %s
templates:
  scale: {forEach: [1], command: [x, "${{ parameters.factor }}"], parameters: {factor: 1}}
"""
NAME_LINE, FIELD_LINE = 11, 12

IN_A_TASK = {
    "inptus: {}": "unknown field 'inptus'; did you mean 'inputs'?",
    "pool: 2": "`pool` needs forEach",
    "engine: {kind: dusk}": "kind cannot be 'dusk'; did you mean 'dask'?",
    "engine: {kind: mpi, rank: 2}": "unknown field 'rank'; did you mean 'ranks'?",
    "engine: {workers: 2}": "workers needs `kind: dask`",
    "engine: {kind: mpi, ranks: 0}": "ranks must be a whole number from 1 to 2,000, not 0",
    "image: 3": "image must be text (quote it), not 3",
    "after: split": "after must be a list, not 'split'",
    "after: [3]": "each entry of after must be a mapping, not 3",
    "after: [{outcome: Any}]": "the field 'stage' is missing",
    "after: [spilt]": "there is no stage 'spilt'; did you mean 'split'?",
    "after: [{stage: left, outcome: Failed}]": "'left' ends once for each pass of 'pair'; name that",
    "after: [tested]": "a cycle of links: tested waits for tested; remove one, or in a loop use `previous`",
    "join: some": "join takes all, any, active or a number from 1, not 'some'",
    "join: any": "join asks for 1 of its links, but it is linked to 0 stages",
    "with: {a: 1}": "`with` is for a python function or a template",
    "env: {1a: b}": "'1a' needs a value, and a name of letters, digits and '_'",
    "env: {SKERRY_STAGE: b}": "Skerry sets SKERRY_STAGE itself; choose another name",
    'env: {A: "\\0"}': "no program can be given a NUL character",
    "env: {A: yes}": "YAML reads yes as true; put it in quotes",
    "resources: {gpu: 1}": "unknown resource 'gpu'; use cpu, memory, or a full name such as nvidia.com/gpu",
    "resources: {memory: 500m}": "for megabytes write M or Mi",
    "resources: {memory: 1GB}": "'1GB' is not a quantity: write it as in 2, 500m, 512Mi or 1G",
    "pod: {hostNetwork: true}": "unknown field 'hostNetwork'",
    "timeout: 90": "90 is not a duration: write it with a unit, as in 90s, 10m or 1h30m",
    "timeout: 0s": "a timeout must be longer than nothing",
    "inputs: {a: {}}": "an input needs one of url and from",
    "inputs: {a: {url: 'x', form: y1}}": "unknown field 'form'; did you mean 'from'?",
    "inputs: {a b: {url: x}}": "'a b' cannot be used here: start with a letter",
    "inputs: {a: {from: split}}": "`from` takes STAGE.OUTPUT or BLOCK/STAGE.OUTPUT, not 'split'",
    "inputs: {a: {from: split.band}}": "'split' has no output 'band'; did you mean 'bands'?",
    "inputs: {a: {from: pair.o}}": "left and right each write 'o'; name one",
    "inputs: {a: {from: '${{ stages.split.result }}'}}": "`from` must be known before the run",
    "inputs: {a: {from: split.bands, select: ../x}}": "select takes the name of one subfolder, not '../x'",
    "inputs: {a: {from: split.bands, previous: true}}": "`previous` needs a loop around both this stage and 'split'",
    "inputs: {a: {url: x, previous: true}}": "`previous` needs `from`, naming a stage of the loop",
    "inputs: {a: {url: x, initial: split.bands}}": "`initial` needs `previous: true`",
    "inputs: {a: {url: '${{ parameters.bands }}'}}": "url must be text, not 4",
    "outputs: {a: {copyOf: b}}": "there is no input 'b'",
    "publishes: [gains]": "spec.queues has no 'gains'",
    "loop: {maxIterations: 2}": "`loop` belongs on a group; put this stage inside one, under `stages`",
    "maxParallel: 2": "`maxParallel` needs forEach",
    "forEach: parameters.bands": "forEach needs a list, not 4; did you mean range(4)?",
    "when: parameters.bands": "a condition must be true or false, not 4",
    "when: parameters.band > 1": "there is no parameter 'band'; did you mean 'bands'?",
    "when: bands > 1": "'bands' means nothing here; did you mean parameters.bands?",
    "when: stage.split.result": "'stage' means nothing here; did you mean 'stages'?",
    "when: parameters.field-name == 'a'": 'parameters.field-name is a subtraction; write parameters["field-name"]',
    "when: index > 1": "index exists only inside a forEach",
    "when: iteration > 1": "iteration exists only inside a loop",
    "when: stages.split.results": "a stage has no 'results'; did you mean 'result'?",
    "when: size(stages) > 1": 'name the stage outright, as in stages.NAME or stages["NAME"]',
    "when: len([1]) > 1": "there is no function 'len'; did you mean 'size'?",
    "when: 1 +": "in `1 +`: Syntax error",
    "when: ${{ stages.split.result }} > 1": "this gives text; write it as one expression, without ${{ … }}",
    "image: a${{ 1": "${{ has no closing }}",
    "supervision: {backoff: soon}": "backoff: 'soon' is not a duration",
    "supervision: {maxRestarts: -1}": "maxRestarts should be greater than or equal to 0",
    "supervision: {strategy: allForOne}": "restarts stages together, so write it on a group, forEach or block",
    "supervision: {rules: [{action: restrat}]}": "action cannot be 'restrat'; did you mean 'restart'?",
    "supervision: {rules: [{causes: [Lost], action: resume}]}": "cannot be resumed; use restart",
    "supervision: {rules: [{action: stop, memoryFactor: 2}]}": "memoryFactor needs `action: restart`",
    "supervision: {afterRestart: [x, '${{ 1 }}']}": "afterRestart takes plain text, with no expression",
}
INNER = "stages: [{name: inner, command: [x]}]"
AS_THE_PROGRAM = {
    "command: []": "command is empty",
    "command: ['']": "a command starts with its program's name, which cannot be empty",
    "command: [x, {a: b}]": "an argument is text, a number or {glob: PATTERN}",
    "command: [x, {glob: /etc/*}]": "a glob must lie under in/ or out/, unlike '/etc/*'",
    "command: [chmod, 0644]": "YAML reads 0644 as 420; put it in quotes",
    "python: module.function": "python takes module:function, not 'module.function'",
    "use: scael": "there is no template 'scael'; did you mean 'scale'?",
    "with: {factr: 2}\n    use: scale": "never reads parameters.factr; did you mean 'factor'?",
    "forEach: [1]\n    use: scale": "the template already has `forEach`; put this stage in a group that has yours",
    "as: index\n    use: scale": "'index' already has a meaning; choose another name",
    "stages: [{name: split, command: [x]}]": "there is already a stage 'split'; rename one",
    f"outputs: {{o: {{}}}}\n    {INNER}": "`outputs` belongs on a stage inside the group",
    f"loop: {{}}\n    {INNER}": "a loop needs `until`, `while` or `maxIterations`",
    f"loop: {{while: true, until: true}}\n    {INNER}": "a loop takes `while` or `until`, not both",
    f"after: [inner]\n    {INNER}": "a cycle of links: tested waits for inner",
}


@pytest.mark.parametrize(
    ("field", "message"),
    [*((f"{field}\n    command: [x]", message) for field, message in IN_A_TASK.items()), *AS_THE_PROGRAM.items()],
    ids=[*IN_A_TASK, *AS_THE_PROGRAM],
)
def test_a_faulty_field_gives_one_problem_on_its_line(field, message):
    [problem] = problems(block(AROUND % field))
    assert problem.startswith(f"b.yaml:{FIELD_LINE}: ")
    assert message in problem


@pytest.mark.parametrize(
    ("fields", "has"), [("image: a", "none"), ("command: [x]\n    python: a:b", "command and python")]
)
def test_a_stage_needs_exactly_one_program(fields, has):
    expected = f"b.yaml:{NAME_LINE}: 'tested' needs one of command, python, stages and use: it has {has}"
    assert problems(block(AROUND % fields)) == [expected]


TALKER, LISTENER = "{name: a, command: [x], publishes: [q]", "{name: b, command: [x], subscribes: [q]"
IN_A_BLOCK = [
    ("image: a", "4: the field 'stages' is missing"),
    ("type: live\nstages: [{name: a, command: [x]}]", "5: type cannot be 'live'; choose from batch, realtime"),
    ("dependsOn: [test]\nstages: [{name: a, command: [x]}]", "5: a block cannot depend on itself"),
    ("dependsOn: [A]\nstages: [{name: a, command: [x]}]", "5: 'A' cannot be used here: use lower-case letters"),
    ("rerun: {run: 2, from: b}\nstages: [{name: a, command: [x]}]", "5: there is no stage 'b'; choose from a"),
    ("stages: [{name: a, use: t}]\ntemplates: {t: {use: t}}", "6: the template 't' uses itself"),
    (
        "stages: [{name: a, command: [x]}]\ntemplates: [{name: t, use: u}, {name: t, use: u}]",
        "6: templates: two templates have the same name",
    ),
    (
        "stages: [{name: a, use: t}, {name: b, use: t}, {name: c, command: [x], after: [i]}]\n"
        "templates: {t: {stages: [{name: i, command: [x]}]}}",
        "5: 'i' could be a.i or b.i; name one in full",
    ),
    ("queues: {q: {}}\nstages: [{name: a, command: [x]}]", "5: no stage publishes or subscribes to 'q'; remove it"),
    (f"queues: {{q: {{}}}}\nstages: [{LISTENER}}}]", "5: no stage publishes to 'q', so its subscribers get nothing"),
    (
        f"queues: {{q: {{}}}}\nstages:\n- {TALKER}}}\n- {LISTENER}, after: [a]}}",
        "8: deadlock: a and b are joined by queues and start together, but b waits for a to end; remove that link",
    ),
    (
        f"queues: {{q: {{}}}}\nmaxParallel: 1\nstages: [{TALKER}}}, {LISTENER}}}]",
        "6: a, b are joined by queues and must all run at once; raise it",
    ),
    (
        f"queues: {{q: {{}}}}\nstages:\n- {TALKER}, forEach: [1, 2], maxParallel: 1}}\n- {LISTENER}}}",
        "7: maxParallel would deadlock a, b",
    ),
    (
        f"queues: {{q: {{}}}}\nstages:\n- {{name: g, loop: {{maxIterations: 2}}, stages: [{TALKER}}}]}}\n"
        f"- {LISTENER}}}",
        "7: a queue cannot cross the edge of the loop 'g'; put all of a, b inside it",
    ),
]


@pytest.mark.parametrize(("spec", "message"), IN_A_BLOCK)
def test_a_faulty_block_gives_one_problem_on_its_line(spec, message):
    [problem] = problems(block(spec))
    assert problem.startswith(f"b.yaml:{message}")


ONE = "stages: [{name: a, command: [x], outputs: {image: {product: true}}}]"
IN_A_FILE = [
    ("", "1: there is no ProcessingBlock in this file"),
    ("- a", "1: expected a ProcessingBlock, with apiVersion, kind, metadata and spec"),
    (block(ONE).replace("v1alpha1", "v1"), "1: apiVersion must be skerry.dev/v1alpha1"),
    (block(ONE).replace("ProcessingBlock", "Block"), "2: kind must be ProcessingBlock"),
    (block(ONE, name="Big"), "3: metadata.name is needed, of at most 253 characters"),
    (block(""), "4: spec is needed, as a mapping with `stages`"),
    (block(ONE) + "specs: {}", "6: unknown field 'specs'; did you mean 'spec'?"),
    (block(ONE) + "---\n" + block(ONE), "9: there is already a block 'test'"),
    (
        block(f"dependsOn: [b]\n{ONE}", "a") + "---\n" + block(f"dependsOn: [a]\n{ONE}", "b"),
        "5: these blocks depend on each other in a cycle: a -> b -> a; remove one dependency",
    ),
    (
        block(ONE, "b") + "---\n" + block("stages: [{name: c, command: [x], inputs: {i: {from: b/a.imag}}}]"),
        "11: the block 'b' has no product 'a.imag'; did you mean 'a.image'?",
    ),
]


@pytest.mark.parametrize(("text", "message"), IN_A_FILE)
def test_a_faulty_file_gives_one_problem_on_its_line(text, message):
    [problem] = problems(text)
    assert problem.startswith(f"b.yaml:{message}")


def test_all_problems_come_at_once_in_the_order_of_their_lines():
    found = problems(
        block("""
        stages:
          - {name: 1st, command: [x]}
          - just text
          - {name: b, comand: [x]}
          - {name: c, command: [x], supervision: {rules: [{action: again}]}}
          - {name: d, command: [x], after: [e, 3]}
          - {name: e, command: [x], after: [nothing]}
          - {name: f, command: [x], when: "1 +"}
          - {name: g, command: [x], after: [g]}
        """)
        + "---\n"
        + block("stages: []", "second")
    )
    assert [int(each.split(":")[1]) for each in found] == [6, 7, 8, 9, 10, 11, 12, 13, 19]


def test_with_no_file_a_problem_names_its_field():
    with pytest.raises(Invalid, match=r"^spec\.stages\[0\]\.after\[0\]: there is no stage 'b'; choose from a$"):
        check_block("test", {"stages": [{"name": "a", "command": ["x"], "after": ["b"]}]})


def test_a_parameter_that_nothing_declares_or_reads_is_refused():
    found = problems(block(f"parameters: {{bands: 1}}\n{ONE}"), band=2)
    assert found == ["b.yaml: there is no parameter 'band'; did you mean 'bands'?"]


@pytest.mark.parametrize("default", ["''", "1"])
def test_a_parameter_in_another_encoding_is_refused(default):
    [problem] = problems(block(f"parameters: {{p: {default}}}\n{ONE}"), p=Typed("caf\udce9"))
    assert "UTF-8" in problem


def test_a_mistake_that_a_condition_may_keep_from_running_is_left_to_the_run():
    stage = "{name: a, command: [x, '${{ parameters.all[0] }}']%s}"
    assert read(block("parameters: {all: []}\nstages: [%s]" % (stage % ", when: size(parameters.all) > 0")))
    assert "parameters.all[0]" in problems(block("parameters: {all: []}\nstages: [%s]" % (stage % "")))[0]
