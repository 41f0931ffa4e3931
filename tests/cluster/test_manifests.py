"""A file means the same to Skerry as it does to the real kubectl and API server."""

import json

import pytest

from skerry_model.compiler.manifest import read_manifests
from skerry_model.spec.yaml_reader import read_documents
from tests.cluster.harness import block, shell
from tests.model.blocks import block as manifest
from tests.model.test_yaml import SAVED, SCALARS

ANCHORS = manifest("""
    parameters:
      a: &a {p: 1, q: [é, "\\u00e9"]}  # a comment
      b: {<<: *a, p: 3}
      c: |
        two
        lines
      d: >-
        one
        line
    stages: [{name: a, command: [x]}]
""")
EVERY_SCALAR = manifest(
    "parameters:\n  all:\n"
    + "".join(f"  - {written}\n" for written, _ in SCALARS)
    + "stages: [{name: a, command: [x]}]"
)
FILES = SAVED | {"anchors": ANCHORS.encode()}


@pytest.mark.parametrize("kind", FILES)
def test_the_cluster_would_store_what_skerry_reads(shared, tmp_path, kind):
    (file := tmp_path / "block.yaml").write_bytes(FILES[kind])
    applied = json.loads(shared.kubectl("apply", "--dry-run=server", "-o", "json", "-f", file).stdout)
    specs = [each["spec"] for each in applied.get("items", [applied]) if each["kind"] == "ProcessingBlock"]
    ours = [each.spec for each in read_manifests(FILES[kind], file.name)]
    assert json.dumps(specs, sort_keys=True) == json.dumps(ours, sort_keys=True)


def test_the_cluster_reads_every_scalar_as_skerry_does(shared, tmp_path):
    """Even those that Skerry goes on to refuse, since it says what they would become."""
    (file := tmp_path / "block.yaml").write_text(EVERY_SCALAR)
    applied = json.loads(shared.kubectl("apply", "--dry-run=server", "-o", "json", "-f", file).stdout)
    [ours] = read_documents(EVERY_SCALAR.encode(), file.name)
    assert json.dumps(applied["spec"], sort_keys=True) == json.dumps(ours.value["spec"], sort_keys=True)


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_what_kubectl_get_prints_of_a_finished_block_reads_as_the_block(shared, form):
    original = block(f"printed-{form}", shell("a", "true"), parameters={"word": "no", "number": "010"})
    shared.run(original)
    selector = f"--field-selector=metadata.name=printed-{form}"
    for what in ([f"pb/printed-{form}", "--show-managed-fields"], ["pb", selector]):
        printed = shared.kubectl("get", *what, "-o", form).stdout
        assert [each.spec for each in read_manifests(printed.encode(), "printed")] == [original["spec"]]
