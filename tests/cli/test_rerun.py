"""A rerun does what is needed and no more, and says why."""

from tests.cli.project import delivered, of_stages


def test_only_failed_shards_and_what_follows_run_again(project):
    spec = """
        stages:
        - name: shard
          forEach: range(200)
          command:
          - sh
          - -c
          - |
            case $SKERRY_INDEX in 150|151|152) test -e $HERE/mended || {
              echo >> $HERE/failures; until test $(wc -l < $HERE/failures) = 3; do sleep 0.01; done; exit 1; };;
            esac
            echo $SKERRY_INDEX | tee -a $HERE/successes > out/part/n
          outputs: {part: {}}
        - {name: sum, command: [sh, -c, 'cat in/parts/*/n | wc -l > result.json'], inputs: {parts: {from: shard.part}}}
    """
    before = project.run(spec, "--cpus", "4", code=1)["stages"]["shard"]["instances"]
    assert before["Failed"] == 3
    project.write("mended")
    status = project.rerun("--failed")
    assert of_stages(status, "attempts") == {"shard": 200 - before["Succeeded"], "sum": 1}
    assert sorted(map(int, (project / "successes").read_text().split())) == list(range(200))
    assert status["stages"]["sum"]["result"] == 200


CHAIN = """
    parameters: {factor: 2}
    stages:
    - name: read
      command: [sh, -c, 'tee out/number/n < in/file/number.txt']
      inputs: {file: {url: number.txt}}
      outputs: {number: {}}
    - name: scale
      python: engines:scale
      with: {factor: "${{ parameters.factor }}"}
      inputs: {number: {from: read.number}}
      outputs: {number: {product: true}}
    - {name: aside, command: [echo, aside]}
"""
ENGINES = """
    def scale(ctx, factor):
        (ctx.outputs["number"] / "n").write_text(str(int((ctx.inputs["number"] / "n").read_text()) * factor))
"""


def test_each_kind_of_change_is_noticed_and_named(project):
    def again(*arguments):
        status = project.rerun(*arguments)
        assert all(bool(stage["attempts"]) == bool(stage["rerun"]) for stage in status["stages"].values())
        whys = {name: ", ".join(whys) for name, whys in of_stages(status, "rerun").items() if whys}
        return delivered(status, "scale.number", "n"), whys

    freed = {"read": "its output was freed, and is needed"}
    project.write("number.txt", "5\n")
    project.write("engines.py", ENGINES)
    first = project.run(CHAIN, "-p", "factor=3")
    assert again() == ("15", {})
    assert again("-p", "factor=4") == ("20", freed | {"scale": "its arguments changed"})
    project.write("number.txt", "6\n")
    assert again() == ("24", {"read": "an input file changed", "scale": "an input was made anew"})
    project.write("engines.py", ENGINES.replace("* factor", "* factor + 1"))
    assert again() == ("25", freed | {"scale": "its source engines.py changed"})
    assert again("--from", "aside") == ("25", {"aside": "it was asked for"})

    project.block(CHAIN.replace("[echo, aside]", "[printf, aside]").replace("factor: 2", "factor: 4"))
    said = project.skerry("rerun", "demo", "-f", "block.yaml").stderr
    assert "demo/aside: Succeeded, runs again, since its program changed" in said
    assert "demo/read: Succeeded, kept from an earlier run" in said
    assert project.skerry("logs", "demo", "read").stdout == "6\n"
    assert delivered(first, "scale.number", "n") == "15"
