"""Which local paths a block names, and where they lead."""

import pytest

from skerry_buffer.imports import redirected
from skerry_client import Invalid
from skerry_client.backend import Request
from skerry_client.cluster.inputs import Inputs
from skerry_client.local_paths import static_paths, typed_paths
from skerry_model.compiler.manifest import read_manifests
from tests.api.serving import reader_at, serving
from tests.cli.project import manifest


def block(spec, **parameters):
    return read_manifests(manifest(spec).encode(), "block.yaml", parameters)[0]


def test_paths_are_known_before_the_run_through_constant_fans():
    spec = """
        stages:
        - name: nights
          forEach: [{name: a, bands: [1, 2]}, {name: b, bands: [3]}]
          as: night
          stages:
          - name: band
            forEach: night.bands
            when: item != 2
            command: [x]
            inputs: {vis: {url: "${{ night.name }}/${{ item }}.ms"}, web: {url: 'https://data.example/x'}}
        - {name: plain, command: [x], inputs: {file: {url: 'file:///a%20b'}, none: {url: '', optional: true}}}
    """
    assert static_paths(block(spec).plan) == (["a/1.ms", "b/3.ms", "/a b"], True)
    late = """
        - {name: late, forEach: stages.plain.result, command: [x], inputs: {vis: {url: "${{ item }}"}}}
    """
    assert static_paths(block(spec.rstrip() + late).plan) == (["a/1.ms", "b/3.ms", "/a b"], False)


SPEC = """
    parameters: {folder: data, label: x}
    stages: [{name: s, command: [x], inputs: {given: {url: "${{ parameters.folder }}/vis"}, own: {url: data/sky}}}]
"""


@pytest.mark.parametrize(
    ("given", "url", "leads_to"),
    [
        ({"folder": "data"}, "data/vis", "HERE/data/vis"),
        ({"folder": "data"}, "data/sky", "data/sky"),
        ({"folder": "."}, "./vis", "HERE/vis"),
        ({"folder": "other/"}, "other//vis", "HERE/other//vis"),
        ({"folder": "/absolute"}, "/absolute/vis", "/absolute/vis"),
        ({"label": "data"}, "data/vis", "data/vis"),
    ],
)
def test_only_what_was_given_leads_from_here(tmp_path, monkeypatch, given, url, leads_to):
    monkeypatch.chdir(tmp_path)
    paths = typed_paths(block(SPEC, **given), given, tmp_path / "pipeline")
    assert redirected(url, paths) == leads_to.replace("HERE", str(tmp_path))


def test_a_path_that_could_mean_two_files_is_refused(tmp_path):
    with pytest.raises(Invalid, match="both given as a parameter and written in the block"):
        typed_paths(block(SPEC.replace("/vis", "/sky"), folder="data"), ["folder"], tmp_path)


def test_a_cluster_gets_what_exists_here_once_and_by_content(tmp_path):
    (tmp_path / "data").mkdir()
    (sky := tmp_path / "data/sky").write_text("old")
    with serving(tmp_path / "cluster") as url:

        def send(request):
            transfers = []
            inputs = Inputs(request, tmp_path / ".skerry", transfers.append)
            inputs.send(reader_at(url))
            return inputs.paths, any(each.what.startswith("uploading") for each in transfers)

        request = Request(block(SPEC), tmp_path)
        old, sent = send(request)
        assert (list(old), sent) == (["data/sky"], True)
        assert send(request) == (old, False)
        sky.write_text("new")
        new, _ = send(request)
        assert send(Request(block(SPEC), None, earlier=old)) == (old, False)
    stored = [(tmp_path / "cluster/buffer/imports" / paths["data/sky"]).read_text() for paths in (old, new)]
    assert stored == ["old", "new"]
