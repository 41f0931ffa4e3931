"""The tutorial's commands, as a new user would type them."""

import os
import re

import pytest

from tests.cluster.harness import ROOT, SKERRY, run


@pytest.mark.timeout(900)
def test_from_a_function_to_a_pod(shared, lab, tmp_path):
    (tmp_path / "bin").mkdir()
    docker = tmp_path / "bin/docker"  # the lab has no Docker engine, and builds the same Dockerfile with Buildah
    docker.write_text('#!/bin/sh\n[ "$1 $2" = "build -t" ] && exec "$SKERRY_TEST_LAB/image" build "$3" "$4" >&2\n')
    docker.chmod(0o755)
    (tmp_path / "kubeconfig").write_text(run("kubectl", "config", "view", "--minify", "--flatten").stdout)
    env = os.environ | {
        "PATH": f"{docker.parent}:{SKERRY.parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
    }
    run("kubectl", "config", "set-context", "--current", f"--namespace={shared.namespace}", env=env)

    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))
    said = run("sh", "-ec", script, cwd=tmp_path, env=env, timeout=800).stdout
    assert "1 passed" in said and re.search(r"Kafka\s+ok", said)
    spectra = [
        (tmp_path / "spectra" / place / "average.spectrum/spectrum.txt").read_text() for place in ("here", "there")
    ]
    assert spectra == ["2\n4.5\n", "1\n3\n8\n1\n"]
