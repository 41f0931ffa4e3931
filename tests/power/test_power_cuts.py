"""Real power cuts: an ext4 file system is shut down under a run, with nothing more written, and mounted again."""

import fcntl
import hashlib
import os
import random
import struct
import subprocess
import time
from pathlib import Path

import pytest

from tests.cli.project import Project
from tests.waiting import wait_until

pytestmark = [pytest.mark.faults, pytest.mark.exclusive, pytest.mark.timeout(900)]

_SHUTDOWN, _WITHOUT_FLUSH = 0x8004587D, 2

# `receive` skips what an earlier attempt has stored, as a receiver does.
_RECEIVE = """
      - name: receive
        command:
        - sh
        - -ec
        - |
          for n in $(seq 30); do
            [ -e out/raw/$n ] || { seq $n 9000 > scratch/part; mv scratch/part out/raw/$n; sleep 0.02; }
          done
        outputs: {raw: {keep: %s, product: true}}
"""
_REST = """
      - name: part
        forEach: range(30)
        command: [sh, -ec, 'sort -r in/raw/$((SKERRY_INDEX + 1)) > out/o/sorted']
        inputs: {raw: {from: receive.raw}}
        outputs: {o: {}}
      - name: large
        command: [sh, -ec, 'truncate -s 20M out/o/cube; cat in/raw/* in/sky/* 1<> out/o/cube']
        inputs: {raw: {from: receive.raw}, sky: {url: sky.txt}}
        outputs: {o: {}}
      - {name: pause, after: [part, large], command: [sleep, "2.5"]}
      - name: image
        after: [pause]
        command: [sh, -ec, 'cp -r in/parts in/large out/o; chmod -R u+w out/o; ln -s large/cube out/o/latest']
        inputs: {parts: {from: part.o}, large: {from: large.o}}
        outputs: {o: {product: true}}
"""
# What is in the buffer at each moment around which the power is cut.
_MOMENTS = {
    "receiving": "blocks/*/*/islands/receive@*/out/raw/5",
    "handing on": "blocks/*/*/data/receive.raw",
    "fanning out": "blocks/*/*/data/part.o/20",
    "pausing": "blocks/*/*/logs/pause@*",
    "delivering": "products/*/*/image.o/data/large",
}


class Disk:
    def __init__(self, folder):
        self.image, self.root = folder / "disk", folder / "mounted"
        self.root.mkdir()
        subprocess.run(["mkfs.ext4", "-q", "-b", "4096", self.image, "512M"], check=True)
        self.mount()

    def mount(self):
        subprocess.run(["mount", "-o", "loop", self.image, self.root], check=True)

    def unmount(self):
        wait_until(lambda: subprocess.run(["umount", self.root], capture_output=True).returncode == 0)
        # Until the last process has left its mount namespace, a new mount would get the file system that was shut down.
        wait_until(lambda: not subprocess.check_output(["losetup", "--associated", self.image]))

    def cut_power(self, *, names_written):
        """ext4 writes names every few seconds, and data much later. A cut may come just after that, or before."""
        with (self.root / "bystander").open("w") as file:
            if names_written:
                os.fsync(file)
            fcntl.ioctl(file, _SHUTDOWN, struct.pack("I", _WITHOUT_FLUSH))


def _products(status):
    return {
        (name, str(path.relative_to(folder))): path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for name, folder in status["products"].items()
        for path in Path(folder).rglob("*")
    }


def _project(folder, keep):
    project = Project(folder)
    project.write("sky.txt", "sky\n" * 50_000)
    project.block("    stages:" + _RECEIVE % keep + _REST.lstrip("\n"))
    return project


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    (status,) = _project(tmp_path_factory.mktemp("undisturbed"), "true").json("run", "block.yaml")
    return _products(status)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKERRY_TEST_POWER_CUTS", 20))))
def test_a_run_goes_on_to_the_undisturbed_products(tmp_path, undisturbed, seed):
    dice = random.Random(seed)
    project, disk = _project(tmp_path, "true" if seed % 2 else "false"), Disk(tmp_path)
    project.env["SKERRY_HOME"] = str(disk.root / "home")
    moment = list(_MOMENTS)[seed % len(_MOMENTS)]
    try:
        running = project.start("run", "block.yaml")
        while running.poll() is None and not any((disk.root / "home/buffer").glob(_MOMENTS[moment])):
            time.sleep(0.002)
        time.sleep(dice.uniform(0, 2.5 if moment == "pausing" else 0.15))
        disk.cut_power(names_written=dice.random() < 0.7)
        project.close()
        disk.unmount()
        disk.mount()

        (status,) = project.json("run", "block.yaml")
        assert _products(status) == undisturbed
        project.skerry("products", "--verify")
    finally:
        project.close()
        disk.unmount()
