import json

from skerry_config_db import keys
from skerry_config_db.embedded import EmbeddedStore

_BLOCK = """
stages:
  - {name: quick, command: [sh, -c, 'echo quick >> $HERE/order']}
  - {name: slow, command: [sh, -c, 'echo slow >> $HERE/order; sleep 0.5; echo 1234 > out/x/f'], outputs: {x: {}}}
"""


async def stored(project):
    store = EmbeddedStore(project / ".skerry")
    try:
        return {entry.key: json.loads(entry.value) for entry in await store.list("/skerry/")}
    finally:
        await store.close()


async def test_a_new_run_learns_from_the_last_and_deleting_the_block_forgets(project):
    for _ in range(2):
        project.run(_BLOCK, "--cpus", "1")
    assert (project / "order").read_text().split() == ["quick", "slow", "slow", "quick"]
    assert (await stored(project))[keys.history("demo")]["stages"]["slow"]["sizes"] == {"x": 5}
    project.skerry("delete", "demo")
    assert await stored(project) == {}


def test_an_output_larger_than_the_disk_is_refused(project):
    status = project.run("stages: [{name: a, command: ['true'], outputs: {x: {size: 900Pi}}}]", code=1)
    assert "it can never fit: needs 900 PiB of buffer space" in status["message"]
