"""`skerry ui` as a process."""

import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

from skerry_client import Client
from tests.web.site import manifest

SKERRY = Path(sys.executable).with_name("skerry")


def test_it_prints_its_link_and_cancels_its_own_blocks_when_it_ends(tmp_path):
    environment = os.environ | {"SKERRY_HOME": str(tmp_path / "home")}
    command = [SKERRY, "ui", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as ui:
        try:
            origin, token = ui.stdout.readline().strip().split("/#token=")
            assert origin.startswith("http://127.0.0.1:")
            body = manifest("long", "stages: [{name: a, command: [sleep, '600']}]").encode()
            request = urllib.request.Request(f"{origin}/api/submit", body, {"X-Skerry-Token": token})
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        finally:
            ui.send_signal(signal.SIGTERM)
    assert ui.returncode == 0
    with Client(tmp_path / "home") as client:
        assert client.status("long").phase == "Cancelled"
