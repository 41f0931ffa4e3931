"""The `skerry` command."""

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
    app()
