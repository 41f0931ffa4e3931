"""`skerry ui` as a process."""

import http.client
from contextlib import closing

from tests.cli.project import manifest


def post(ui, path, body=None):
    """Sends a request to the link that the console printed, and does not wait for the answer."""
    address, token = ui.stdout.readline().strip().removeprefix("http://").split("/#token=")
    assert address.startswith("127.0.0.1:")
    connection = http.client.HTTPConnection(address, timeout=120)
    connection.request("POST", path, body, {"X-Skerry-Token": token})
    return closing(connection)


def test_it_prints_its_link_and_cancels_its_own_blocks_when_it_ends(project):
    ui = project.start("ui", "--no-browser")
    with post(ui, "/api/submit", manifest("stages: [{name: a, command: [sleep, '600']}]")) as connection:
        assert connection.getresponse().status == 200
    ui.terminate()
    project.finish(ui)
    assert project.json("status", "demo")[0]["phase"] == "Cancelled"


def test_it_ends_while_a_block_that_it_told_to_finish_goes_on(project):
    project.block("""
        type: realtime
        stages:
        - {name: receive, command: [sh, -c, 'echo > $HERE/receiving; exec sleep 600']}
        - {name: process, after: [receive], command: [sh, -c, 'echo > $HERE/processing; exec sleep 600']}
    """)
    project.start("run", "block.yaml")
    project.sign("receiving")
    ui = project.start("ui", "--no-browser")
    with post(ui, "/api/blocks/demo/finish"):
        project.sign("processing")
        ui.terminate()
        project.finish(ui)
    assert project.json("status", "demo")[0]["stages"]["process"]["phase"] == "Running"
