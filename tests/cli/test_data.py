"""Data goes in, products come out, and they outlive their block."""

from skerry import Client
from tests.cli.project import delivered
from tests.engines.trees import nest


def test_upload_run_delete_and_download(project):
    project.write("disk/night/a.txt", "first light\n")
    assert project.skerry("upload", "disk/night", "observations/").stdout == "observations/night\n"
    spec = """
        parameters: {observation: ""}
        stages:
        - name: copy
          command: [sh, -c, 'cp in/vis/a.txt out/image/; mkdir out/image/empty']
          inputs: {vis: {url: "${{ parameters.observation }}"}}
          outputs: {image: {product: true}}
    """
    status = project.run(spec, "-p", "observation=observations/night")
    project.skerry("delete", "demo")
    assert list((project / ".skerry/buffer/blocks").iterdir()) == []
    assert delivered(status, "copy.image", "a.txt") == "first light\n"
    assert status["products"]["copy.image"] in project.skerry("products", "demo").stdout

    assert project.skerry("download", "demo", "-o", "got").stdout == f"{project / 'got/copy.image'}\n"
    assert (project / "got/copy.image/empty").is_dir()
    copy = project.write("got/copy.image/a.txt", "my own notes\n")
    assert "--overwrite" in project.skerry("download", "demo", "copy.image", "-o", "got", code=1).stderr
    assert copy.read_text() == "my own notes\n"
    project.skerry("download", "demo", "copy.image", "-o", "got", "--overwrite")
    assert copy.read_text() == "first light\n"


def test_no_depth_of_folders_and_no_name_gives_a_traceback(project):
    with nest(project / "deep", 3000), nest(project / ".skerry/buffer/imports/deep", 1500):
        assert "over 200 deep" in project.skerry("upload", "deep", "other", code=1).stderr
        project.write(".skerry/buffer/imports/deep/a", "12345")
        with Client(project / ".skerry") as client:
            assert client.buffer().imports == 5
    project.write("odd/a", "")
    assert "over 200 deep" in project.skerry("upload", "odd", "d/" * 1500, code=1).stderr
    (project / "odd/\udcff").symlink_to("nowhere")
    project.block("stages: [{name: a, command: ['true'], inputs: {i: {url: odd}}}]")
    for command in (["upload", "odd"], ["run", "block.yaml"]):
        assert "xff leads nowhere" in project.skerry(*command, code=1).stderr
