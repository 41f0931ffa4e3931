"""The supervisor that is put on the volume needs nothing of the image in which it runs."""

import shutil
import subprocess

import pytest

from skerry_buffer import Buffer
from skerry_operator.kubernetes.pods.supervisor import IN_ANY_IMAGE, MOUNT, install

NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def test_it_runs_as_the_first_process_of_an_empty_root(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode:
        pytest.skip("this machine gives no PID namespace")
    buffer, root = Buffer(tmp_path / "buffer", mounted=True), tmp_path / "root"
    supervisor = install(buffer)
    assert install(buffer) == supervisor
    for folder in ("proc", "dev", "island/out"):
        (root / folder).mkdir(parents=True)
    (root / "dev/null").touch()
    (buffer.root / supervisor).rename(root / MOUNT.lstrip("/"))

    # The only program there is the supervisor's own Python.
    python = IN_ANY_IMAGE[:-1]
    script = """if True:
        import os, time
        file = open("out/f", "wb")
        if not os.fork():
            time.sleep(0.3)
            file.write(open("/proc/self/environ", "rb").read())
    """
    command = [*NAMESPACE, f"--root={root}", "--wd=/island", *IN_ANY_IMAGE, "main", *python, "-c", script]
    done = subprocess.run(command, executable=shutil.which("unshare"), env={"odd.name": "é\udcff"}, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b""), done.stderr
    assert (root / "island/out/f").read_bytes() == b"odd.name=\xc3\xa9\xff\0"
    assert (root / "island/.skerry/main.note").read_text() == "Exited\n0"
