"""Values and text reach programs, products and the terminal unchanged, in any locale."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.cli.project import delivered

TEXT = "Pléiades-昴"
SPEC = """
parameters: {word: "", file: "", written: Å🔭}
stages:
  - name: say
    command: [sh, -c, 'echo "$0 $W" | tee "out/o/$0"; cp in/f/* out/o', "${{ parameters.word }}"]
    env: {W: "${{ parameters.written }}"}
    inputs: {f: {url: "${{ parameters.file }}"}}
    outputs: {o: {product: true}}
  - {name: look, python: "steps:look", with: {word: "${{ parameters.word }}"}, inputs: {o: {from: say.o}}}
"""
STEPS = """
import os

def look(ctx, word):
    print(word)
    return [word, (ctx.inputs["o"] / word).read_text(), sorted(os.listdir(ctx.inputs["o"]))]
"""


@pytest.fixture(params=["POSIX", "en_US.ISO-8859-1"])
def locale(request, tmp_path):
    if request.param != "POSIX":
        command = ["localedef", "-i", "en_US", "-f", "ISO-8859-1", tmp_path / request.param]
        if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("localedef cannot build a Latin-1 locale here")
    return {"LC_ALL": request.param, "LOCPATH": str(tmp_path), "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_text_is_utf8_in_any_locale(project, locale):
    project.env |= locale
    project.write("steps.py", STEPS)
    project.write("données.txt", "é")
    status = project.run(SPEC, "-p", f"word={TEXT}", "-p", "file=données.txt")
    assert status["stages"]["look"]["result"] == [TEXT, f"{TEXT} Å🔭\n", [TEXT, "données.txt"]]
    assert delivered(status, "say.o", TEXT) == f"{TEXT} Å🔭\n"
    assert project.skerry("logs", "demo", "look").stdout == f"{TEXT}\n"
    assert (
        f"there is no parameter '{TEXT}'" in project.skerry("validate", "block.yaml", "-p", f"{TEXT}=1", code=2).stderr
    )


def test_a_client_in_another_encoding_refuses_text_that_it_would_alter(project, locale):
    project.block(SPEC)
    command = [sys.executable, "-c", "import skerry; skerry.Client().run('block.yaml')"]
    done = subprocess.run(command, cwd=project.folder, env=project.env | locale, capture_output=True, text=True)
    assert "start Python with PYTHONUTF8=1" in done.stderr


def test_a_result_reaches_the_next_stage_whole(project):
    result = {"id": 12345678901234567890123, "nul": "a\0b", "files": ["a b", 3.0], "map": {"b": 1, "a": 2}}
    project.write("result.json", json.dumps(result))
    project.write("steps.py", "def echo(ctx, given): return repr(given)")
    status = project.run("""
    stages:
      - {name: a, command: [sh, -c, 'cp "$HERE/result.json" .']}
      - {name: b, python: "steps:echo", with: {given: "${{ stages.a.result }}"}}
      - name: c
        command:
          - printf
          - <%s>
          - ${{ stages.a.result.id }}
          - ${{ stages.a.result.files }}
          - ${{ stages.a.result.map.a / 8 }}
    """)
    expected = {"files": ["a b", 3], "id": result["id"], "map": {"a": 2, "b": 1}, "nul": "a\0b"}
    assert status["stages"]["b"]["result"] == repr(expected)
    assert project.skerry("logs", "demo", "c").stdout.strip() == f"<{result['id']}><a b><3><0.25>"
