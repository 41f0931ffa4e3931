"""The `skerry` command."""

import locale
import os
import sys

import typer

from skerry_console.commands import catalogue, data, inspecting, queues, running, setup, ui, workflows

app = typer.Typer(
    help="Runs ProcessingBlocks on this machine or, with --cluster, on Kubernetes.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    running.run,
    workflows.validate,
    workflows.graph,
    inspecting.list_,
    inspecting.status,
    inspecting.logs,
    inspecting.events,
    running.cancel,
    running.finish,
    running.delete,
    running.rerun,
    catalogue.products,
    data.upload,
    data.download,
    ui.ui,
    setup.init,
    setup.doctor,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(queues.app, name="queue")


def main() -> None:
    # Arguments, names of files and logs are UTF-8 in any locale, as in a pod. Python decides that only as it starts.
    if locale.getpreferredencoding(False).lower() != "utf-8":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    app()
