"""The manual's page on the commands, from the commands themselves."""

from collections.abc import Iterator
from typing import Any

import typer

from skerry_console.main import app

_INTRODUCTION = """# Commands

Every command and option of `skerry`. [The command line](command-line.md) says how they behave.
This page is generated from `console/skerry_console/commands/` by `make generate`.

These options go with every command whose usage shows `[PLACE]`:
"""
_PLACE = ("cluster", "namespace", "context")


def page() -> str:
    root: Any = typer.main.get_command(app)
    context = typer.Context(root)
    place = [each for each in root.commands["run"].params if each.name in _PLACE]
    return "\n".join([_INTRODUCTION, _table(place, context), *_sections(root, "skerry", context)])


def _sections(group: Any, prefix: str, context: typer.Context) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _sections(command, f"{prefix} {name}", context)
            continue
        own = [each for each in command.params if each.name not in _PLACE]
        usage = [prefix, name, *filter(None, map(_in_usage, own))]
        usage += ["[OPTIONS]"] * any(each.param_type_name == "option" for each in own)
        usage += ["[PLACE]"] * (len(own) < len(command.params))
        yield f"## {prefix} {name}\n\n`{' '.join(usage)}`\n\n{command.help}\n"
        if own:
            yield _table(own, context)


def _in_usage(parameter: Any) -> str:
    if parameter.param_type_name != "argument":
        return ""
    word = parameter.metavar + "…" * (parameter.nargs < 0)
    return str(word if parameter.required else f"[{word}]")


def _table(parameters: list[Any], context: typer.Context) -> str:
    rows = ["| | meaning |", "|---|---|"]
    for each in parameters:
        spelling, meaning = each.get_help_record(context)
        cells = (f"`{_in_usage(each).strip('[]') or spelling}`", meaning.replace("[required]", "").strip())
        rows.append("| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows) + "\n"
