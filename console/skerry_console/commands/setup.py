"""Commands for getting started."""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from skerry_console.options import Cluster, Context, Namespace
from skerry_console.session import FAILED, session

_IGNORE_FILES = (".gitignore", ".dockerignore")


def init(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to make it.")]) -> None:
    """Make a project: an engine, its test, a Dockerfile and a block."""
    with session():
        from skerry_client import Refused
        from skerry_console.output import out
        from skerry_model.spec.crd import json_schema

        words = re.findall(r"[a-z0-9]+", folder.resolve().name.lower())
        name = "-".join(words)[:50].strip("-") or "my-block"
        name = name if name[0].isalpha() and len(name) > 5 else f"block-{name}"  # YAML reads `no` as false
        starter = {
            each.name.removesuffix(".in"): each.read_text(encoding="utf-8")
            for each in (files("skerry_console") / "starter").iterdir()
            if each.name.endswith(".in")
        }
        contents = dict.fromkeys(_IGNORE_FILES, starter.pop("gitignore")) | starter
        contents["skerry.schema.json"] = json.dumps(json_schema(), indent=1) + "\n"
        if taken := [file for file in contents if (folder / file).exists() and file not in _IGNORE_FILES]:
            raise Refused(f"{folder} already has {', '.join(sorted(taken))}; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in contents.items():
            if not (folder / file).exists():
                (folder / file).write_text(content.replace("@NAME@", name), encoding="utf-8")
        out.say(f"Made {folder}. In there:\n  pytest\n  skerry run block.yaml")


def doctor(cluster: Cluster = False, namespace: Namespace = None, context: Context = None) -> None:
    """Check that this machine, or with --cluster a cluster, can run blocks, and say what to mend."""
    with session(cluster, namespace, context) as client:
        from skerry_console.output import out

        checks = client.examine()
        out.table(("CHECK", "VERDICT", "DETAIL"), [(each.subject, each.verdict, each.detail) for each in checks])
    raise typer.Exit(FAILED if any(each.verdict == "fault" for each in checks) else 0)
