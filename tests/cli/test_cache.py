"""The cache, on a real server."""

import pytest

from skerry.testing import EngineError, run
from skerry_engines.cache import SERVER_NAME
from skerry_engines.kinds.certificate import self_signed
from tests.cli.project import is_alive, of_stages
from tests.services.cache import require_cache_server

STAGES = """
import os, signal, time
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

def refusal(client):
    try:
        client.ping()
    except redis.RedisError as error:
        return type(error).__name__

def look(ctx):
    known = ctx.cache.get_connection_kwargs()
    address = {"host": known["host"], "port": known["port"], "retry": Retry(NoBackoff(), 0)}
    strangers = {
        "no TLS": redis.Redis(**address, password=known["password"]),
        "no password": redis.Redis(**address, ssl=True, ssl_cert_reqs="none"),
        "no certificate": redis.Redis(**address, password=known["password"], ssl=True, ssl_check_hostname=False),
    }
    return {
        "refusals": {name: refusal(client) for name, client in strangers.items()},
        "held": {key.decode(): ctx.cache.get(key).decode() for key in ctx.cache.keys()},
        "settings": ctx.cache.config_get("save", "bind", "port"),
        "pid": ctx.cache.info()["process_id"],
    }

def tasks(ctx):
    ctx.dask.submit(lambda: redis.from_url(os.environ["SKERRY_CACHE_URL"]).set("from", "worker")).result()
    return ctx.cache.get("from").decode()

def ranks(ctx):
    ctx.cache.incr("ranks")
    ctx.comm.barrier()
    return int(ctx.cache.get("ranks"))

def misled(ctx):
    # The server's own certificate stands in for one from an authority that the system trusts.
    os.environ["SSL_CERT_FILE"] = os.environ["SKERRY_CACHE_CA"]
    os.environ["SKERRY_CACHE_CA"] = os.environ["HERE"] + "/other.crt"
    ctx.cache.ping()

def wait(ctx):
    return ctx.cache.blpop("nothing", timeout=6)

def lose(ctx):
    os.kill(ctx.cache.info()["process_id"], signal.SIGKILL)
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def stages(project):
    require_cache_server()
    project.write("stages.py", STAGES)


def test_it_is_filled_and_guarded_and_goes_with_the_attempt(project):
    files = {"a.txt": "one\r\n", "deep/é $(b) %s.txt": "twö", "empty": ""}
    for name, content in files.items():
        (project.write(f"sky/{name}")).write_bytes(content.encode())
    status = project.run("""
        stages:
          - name: look
            python: stages:look
            engine: {cache: {inputs: [sky, absent]}}
            inputs: {sky: {url: sky}, other: {url: stages.py}, absent: {url: "", optional: true}}
          - name: command
            command:
              - sh
              - -c
              - cli=$(command -v valkey-cli || echo redis-cli);
                $cli -u "$SKERRY_CACHE_URL" --cacert "$SKERRY_CACHE_CA" dbsize > result.json
            engine: {cache: {}}
    """)
    found = status["stages"]["look"]["result"]
    assert found["held"] == {f"sky/{name}": content for name, content in files.items()}
    assert found["settings"] == {"save": "", "bind": "127.0.0.1", "port": "0"}
    assert found["refusals"] == {
        "no TLS": "ConnectionError",
        "no password": "AuthenticationError",
        "no certificate": "ConnectionError",
    }
    assert not is_alive(found["pid"])
    assert status["stages"]["command"]["result"] == 0


def test_ctx_cache_trusts_only_its_own_attempts_certificate(project):
    project.write("other.crt", self_signed(SERVER_NAME)[1].decode())
    status = project.run("stages: [{name: a, python: 'stages:misled', engine: {cache: {}}}]", code=1)
    assert "CERTIFICATE_VERIFY_FAILED" in status["stages"]["a"]["message"]


def test_a_blocking_call_may_outlast_the_clients_default_timeout(project):
    status = project.run("stages: [{name: wait, python: 'stages:wait', engine: {cache: {}}}]")
    assert status["stages"]["wait"]["phase"] == "Succeeded"


def test_workers_and_ranks_share_it(project):
    project.block("""
        stages:
          - {name: tasks, python: "stages:tasks", engine: {kind: dask, cache: {}}}
          - {name: ranks, python: "stages:ranks", engine: {kind: mpi, ranks: 2, cache: {}}}
    """)
    (status,) = project.json("run", "block.yaml")
    assert of_stages(status, "result") == {"tasks": "worker", "ranks": 2}


def test_its_faults_end_the_attempt(project):
    project.write("large", "x" * 3_000_000)
    status = project.run(
        """
        stages:
          - {name: lose, python: "stages:lose", engine: {cache: {}}, resources: {cpu: 10m}}
          - name: full
            command: ["true"]
            engine: {cache: {inputs: [large]}}
            inputs: {large: {url: large}}
            resources: {cpu: 10m, memory: 1Mi}
        """,
        code=1,
    )
    messages = of_stages(status, "message")
    assert "its member cache" in messages["lose"]
    assert "could not be filled from the input 'large': OOM command not allowed" in messages["full"].splitlines()[0]


def test_a_stage_with_none_is_told_how_to_get_one():
    with pytest.raises(EngineError, match="needs a cache"):
        run(lambda ctx: ctx.cache)


def test_it_is_filled_only_from_inputs(project):
    project.block("stages: [{name: a, command: ['true'], inputs: {sky: {url: sky}}, engine: {cache: {inputs: [ski]}}}]")
    assert "there is no input 'ski'" in project.skerry("validate", "block.yaml", code=2).stderr
