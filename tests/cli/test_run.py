"""One block from start to end: what it says, how it fails, and what its programs see."""

import functools
import json
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from tests.cli.project import delivered, of_stages
from tests.engines.web import serving

HELLO = str(Path(__file__).parents[2] / "examples" / "hello.yaml")


def test_json_has_the_promised_fields_and_progress_goes_to_standard_error(project):
    ran = project.skerry("run", HELLO, "-p", "name=Ada", "-p", "voices=2", "--json")
    status = json.loads(ran.stdout)
    assert (status["name"], status["phase"], status["reason"], status["message"]) == ("hello", "Succeeded", "", "")
    assert of_stages(status, "attempts") == {"greet": 1, "shout": 2, "gather": 1}
    assert status["stages"]["greet"]["result"] is None
    assert delivered(status, "gather.chorus", "chorus.txt") == "voice 0: HELLO, ADA!\nvoice 1: HELLO, ADA!\n"
    assert "hello/shout: Succeeded 2/2" in ran.stderr
    assert ran.stderr.endswith(f"product gather.chorus: {status['products']['gather.chorus']}\n")


def test_a_failure_gives_its_exit_code_and_last_lines(project):
    project.block("""
        image: registry.example/tool:1
        stages:
        - {name: bad, command: [sh, -c, 'seq 100; echo the dish is on fire >&2; exit 7']}
        - {name: next, command: ['true'], after: [bad]}
    """)
    ran = project.skerry("run", "block.yaml", code=1)
    assert ran.stdout == ""
    assert "stage bad failed: exit code 7\n" in ran.stderr
    assert ran.stderr.endswith("  100\n  the dish is on fire\n")
    assert "it names images, which a laptop does not use" in ran.stderr


def test_a_typo_is_named_with_its_line_and_nothing_starts(project):
    project.block("""
        stages:
        - {name: first, command: [sh, -c, 'touch $HERE/started']}
        - name: second
          command: ['true']
          afterr: [first]
    """)
    ran = project.skerry("run", "block.yaml", "--json", code=2)
    assert (ran.stdout, ran.stderr) == ("", "block.yaml:9: unknown field 'afterr'; did you mean 'after'?\n")
    assert [path.name for path in project.folder.iterdir()] == ["block.yaml"]


def test_a_timeout_stops_the_program(project):
    status = project.run("stages: [{name: slow, command: [sleep, '600'], timeout: 200ms}]", code=1)
    assert (status["reason"], status["stages"]["slow"]["reason"]) == ("Timeout", "Timeout")


def test_urls_name_files_folders_and_web_pages(project):
    project.write("data/one.txt", "one\n")
    project.write("data/deep/two.txt", "two\n")
    project.write("site/three.txt", "three\n")
    with serving(functools.partial(SimpleHTTPRequestHandler, directory=project / "site")) as address:
        project.env["no_proxy"] = "127.0.0.1"
        status = project.run(f"""
            stages:
            - name: read
              command: [sh, -c, 'cat in/file/one.txt in/folder/deep/two.txt in/web/three.txt > out/all/text']
              inputs: {{file: {{url: data/one.txt}}, folder: {{url: data}}, web: {{url: 'http://{address}/three.txt'}}}}
              outputs: {{all: {{product: true}}}}
        """)
    assert delivered(status, "read.all", "text") == "one\ntwo\nthree\n"


def test_an_input_is_read_only_and_no_copy(project, mounts):
    status = project.run("""
        stages:
        - name: write
          command: [sh, -c, 'echo x > out/data/file; stat -c %i out/data/file > result.json']
          outputs: {data: {}}
        - name: read
          command: [sh, -c, 'stat -L -c %i in/data/file > result.json; ! touch in/data/file']
          inputs: {data: {from: write.data}}
    """)
    assert status["stages"]["read"]["result"] == status["stages"]["write"]["result"]


PATHS = """
    parameters: {given: own.txt, more: [], label: none}
    stages:
    - name: read
      command: [sh, -c, 'cat in/given/* in/own/* > out/text/all']
      inputs: {given: {url: "${{ parameters.given }}"}, own: {url: data/fixed.txt}}
      outputs: {text: {product: true}}
    - name: each
      forEach: parameters.more
      command: [sh, -c, 'cp in/item/* result.json']
      inputs: {item: {url: "${{ item }}"}}
"""


def test_a_given_path_is_found_from_here_and_any_other_beside_the_manifest(project):
    project.block(PATHS, "pipeline/block.yaml")
    for folder, number in ((".", "1"), ("pipeline", "2")):
        for name in ("own.txt", "data/fixed.txt", "listed.txt"):
            project.write(f"{folder}/{name}", number)
    settings = "-p", "given=own.txt", "-p", "more=[listed.txt]", "-p", "label=data"
    (status,) = project.json("run", "pipeline/block.yaml", *settings)
    assert delivered(status, "read.text", "all") == "12"
    assert status["stages"]["each"]["result"] == [1]

    (project / "own.txt").unlink()
    status = project.rerun(code=1)
    assert f"there is no file or folder {project / 'own.txt'}" in status["message"]


def test_help_loads_nothing_heavy_and_a_piped_run_no_rich(project):
    def loaded(*arguments):
        script = (
            "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from skerry_console.main import main"
        )
        command = [sys.executable, "-c", f"{script}; main()", *arguments]
        return set(subprocess.check_output(command, cwd=project.folder, env=project.env, text=True).split())

    assert not loaded("--help") & {"rich", "pydantic", "asyncio", "yaml", "skerry_model"}
    project.block("stages: [{name: only, command: ['true']}]")
    assert not loaded("run", "block.yaml") & {"rich", "aiohttp", "kubernetes", "numpy", "fsspec"}
