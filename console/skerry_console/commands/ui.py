"""The command that serves the web console."""

from pathlib import Path
from typing import Annotated

import typer

from skerry_console.options import Cluster, Context, Cpus, Namespace
from skerry_console.session import session


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, show_default=False, help="By default, a free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    cpus: Cpus = None,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Serve the web console on loopback, until Ctrl-C.

    On a laptop, the blocks that are started from it run in this process, and are cancelled when it ends.
    """
    with session(cluster, namespace, context, cpus) as client:
        import threading
        import webbrowser

        from skerry_console.output import err, out
        from skerry_console.web.server import serve

        client.blocks()  # a cluster that cannot be reached is better reported here than on a page
        named = " / ".join(filter(None, (context, namespace))) or ("current context" if client.on_cluster else None)
        with serve(client, Path.cwd(), port=port, cluster=named) as console:
            try:
                out.say(console.url)
                err.say("The console is at that link. Whoever has it can run programs as you. Ctrl-C ends it.")
                if not no_browser:
                    webbrowser.open(console.single_use_url())
                threading.Event().wait()
            except KeyboardInterrupt:
                if own := console.runs.own:
                    err.say(f"cancelling {', '.join(own)}")
