import subprocess
import sys


def test_the_client_of_a_cluster_does_not_import_the_operator():
    script = "import sys, skerry_client.cluster.backend; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "skerry_client.client" in modules
    assert "skerry_operator" not in modules
