"""Spaces, accents and the characters of globs and URLs are only characters, wherever a path is given."""

import json
from contextlib import closing

import pytest

from tests.cli.project import Project

SPEC = """
    parameters: {folder: x, file: x}
    stages:
    - name: copy
      command: [sh, -ec, 'cp -R in/folder/. in/file/. out/all; cat "$@" > out/all/globbed', sh, {glob: "in/folder/*/*"}]
      inputs: {folder: {url: "${{ parameters.folder }}"}, file: {url: "${{ parameters.file }}"}}
      outputs: {all: {product: true}}
    - name: pick
      python: engine:pick
      inputs: {one: {from: copy.all, select: "${{ parameters.folder }}"}}
      outputs: {one: {product: true, copyOf: one}}
"""


@pytest.mark.parametrize("name", ["données [1] *?{a,b}", "50%25 #2 $HOME 'q' \\ a:b", "-e\u0301 星::x"])
def test_a_project_its_inputs_and_its_products(tmp_path, name):
    (tmp_path / name).mkdir()
    with closing(Project(tmp_path / name)) as project:
        project.env["SKERRY_PRODUCTS"] = str(project / f"archive {name}")
        project.block(SPEC, file=f"./{name}.yaml")
        project.write("engine.py", "def pick(ctx): return sorted(path.name for path in ctx.inputs['one'].iterdir())")
        project.write(f"{name}/{name}/{name}", "inner")
        project.write(f"{name}.txt", "single")

        [status] = project.json("run", f"./{name}.yaml", "-p", f"folder={name}", "-p", f"file={name}.txt")
        assert status["stages"]["pick"]["result"] == [name]
        project.skerry("products", "--verify")
        project.skerry("products", "--rebuild")
        project.skerry("download", "demo", "-o", f"./got {name}")
        got = project / f"got {name}"
        assert {str(file.relative_to(got)): file.read_text() for file in got.rglob("*") if file.is_file()} == {
            f"copy.all/{name}/{name}": "inner",
            f"copy.all/{name}.txt": "single",
            "copy.all/globbed": "inner",
            f"pick.one/{name}": "inner",
        }

        project.skerry("upload", f"./{name}.txt", f"sent {name}")
        project.block(f"stages: [{{name: a, command: [ls], inputs: {{i: {{url: {json.dumps(f'sent {name}')}}}}}}}]")
        project.skerry("run", "block.yaml")
