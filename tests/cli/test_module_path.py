"""The user's modules are found beside the manifest, but replace neither Python's own nor Skerry's libraries."""

import json
import sys

from tests.cli.project import delivered

SHADOWS = ["inspect", "random", "types", "queue", "select", "re", "yaml", "pydantic", "fsspec", "dask", "skerry"]

STEPS = """
import multiprocessing, random
import playwright

def name(_=None):
    return playwright.NAME

def alone(ctx):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return [name(), pool.apply(name), __file__, random.Random(1).randrange(10)]

def tasks(ctx):
    return ctx.dask.submit(name).result()

def hear(ctx):
    return len(list(ctx.queue("news")))
"""


def test_files_named_like_other_modules_are_never_imported(project):
    for name in SHADOWS:
        project.write(f"{name}.py", "import os; open(os.environ['HERE'] + '/imported', 'a').write(__name__)")
    project.write("json/__init__.py", "raise SystemExit('a package too')")
    project.write("playwright.py", "NAME = 'mine'")  # installed too, but nothing of Skerry's
    project.write("steps.py", STEPS)
    project.write("data/file", "staged")
    tell = """echo 1 | skerry queue put news && "$0" -c 'import steps; print(steps.name())' > out/x/f"""
    stages = [
        {"name": "alone", "python": "steps:alone"},
        {"name": "item", "python": "steps:alone", "forEach": [0], "pool": 1},
        {"name": "tasks", "python": "steps:tasks", "engine": {"kind": "dask", "workers": 1}},
        {"name": "hear", "python": "steps:hear", "subscribes": ["news"]},
        {
            "name": "tell",
            "command": ["sh", "-c", tell, sys.executable],
            "publishes": ["news"],
            "inputs": {"data": {"url": f"simplecache::file://{project / 'data/file'}"}},
            "outputs": {"x": {"product": True}},
        },
        *(
            {"name": name, "python": f"{name}:f", "supervision": {"rules": [{"action": "stop"}]}}
            for name in ("random", "yaml")
        ),
    ]
    status = project.run(json.dumps({"queues": {"news": {}}, "stages": stages}), "--cpus", "8")

    ended, found = status["stages"], ["mine", "mine", str(project / "steps.py"), 2]
    assert [ended[name]["result"] for name in ("alone", "item", "tasks", "hear")] == [found, [found], "mine", 1]
    assert delivered(status, "tell.x", "f") == "mine\n"
    assert "Your module 'random' cannot be imported, since Python's standard library" in ended["random"]["message"]
    assert "Your module 'yaml' cannot be imported, since a library that Skerry uses" in ended["yaml"]["message"]
    assert not (project / "imported").exists()
