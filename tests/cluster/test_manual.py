"""The manual's commands for a cluster, in an administrator's order. The image is built and loaded already."""

import os
import re
import uuid

import pytest

from tests.cluster.harness import ROOT, SKERRY, Release, run
from tests.manual.pages import PAGES, commands, examples


@pytest.mark.timeout(900)
def test_install_use_upgrade_reinstall_and_remove(tmp_path):
    release = Release(f"skerry-test-{uuid.uuid4().hex[:6]}")
    (tmp_path / "kubeconfig").write_text(run("kubectl", "config", "view", "--minify", "--flatten").stdout)
    env = os.environ | {
        "PATH": f"{SKERRY.parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "SKERRY_HOME": str(tmp_path / "home"),
    }
    run("kubectl", "config", "set-context", "--current", f"--namespace={release.namespace}", env=env)

    def follow(script):
        script = re.sub(r"registry\.example/skerry:[\d.]+", os.environ["SKERRY_TEST_IMAGE"], script)
        run("sh", "-ec", "docker() { :; }\n" + script.replace("science", release.namespace), cwd=ROOT, env=env)

    install, let_in, upgrade, remove = examples("installing.md", "sh")
    uses = [line for page in PAGES if page != "tutorial.md" for line in commands(page) if "--cluster" in line]
    [first_screen] = [each for each in examples("README.md", "sh") if "helm install" in each]
    try:
        follow(install)
        follow(let_in)
        follow("\n".join(line for line in uses if not line.startswith("skerry ui")))
        follow(upgrade)
        release.kubectl("delete", "pb", "hello")
        release.uninstall()
        follow(first_screen)
        assert len(release.skerry("products", "hello", "--verify", "--json").stdout.splitlines()) == 2
        release.uninstall()
        follow(remove)
        assert release.get("pvc,secret", "-l", "app.kubernetes.io/name=skerry")["items"] == []
    finally:
        release.uninstall(check=False)
        run("kubectl", "delete", "namespace", release.namespace, "--wait=false")
