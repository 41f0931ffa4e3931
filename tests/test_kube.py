"""The Kubernetes adapter, against the answers that the API's documentation allows and a real server seldom gives."""

import asyncio
import datetime
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from kubernetes.aio import client
from kubernetes.aio.config import incluster_config

from skerry_model.resource import UID_ANNOTATION
from skerry_model.status import BlockStatus, StageStatus
from skerry_operator.kubernetes import client as adapter
from skerry_operator.kubernetes.blocks import Blocks
from skerry_operator.kubernetes.client import ApiError, Kube
from skerry_operator.kubernetes.informer import Informer
from skerry_operator.kubernetes.namespace import is_terminating
from skerry_operator.kubernetes.pods import logs as pod_logs
from skerry_operator.kubernetes.resource_status import ResourceStatusWriter
from skerry_operator.local.laptop import Laptop


def refusal(code, message="no", **headers):
    return web.json_response({"kind": "Status", "code": code, "message": message}, status=code, headers=headers)


def thing(uid, version=1):
    return {"metadata": {"uid": uid, "name": uid, "resourceVersion": str(version), "generation": 1}}


def page(version, *uids, more=""):
    metadata = {"resourceVersion": str(version), "continue": more}
    return web.json_response({"metadata": metadata, "items": [thing(uid) for uid in uids]})


def stream(*events):
    return web.Response(text="".join(json.dumps({"type": kind, "object": body}) + "\n" for kind, body in events))


def fine():
    return web.json_response({})


@asynccontextmanager
async def answering(*answers, configuration=None):
    """`kube.asked` holds the requests. `kube.spent` is set at the first that has no answer, and that one hangs."""
    left = list(answers)

    async def handle(request):
        body = await request.json() if request.can_read_body else None
        kube.asked.append(SimpleNamespace(query=request.query, headers=request.headers, body=body))
        if not left:
            kube.spent.set()
            await asyncio.Future()
        return left.pop(0)

    async with RawTestServer(handle, host="127.0.0.1") as server, asyncio.timeout(60):
        configuration = configuration or client.Configuration()
        configuration.host, configuration.ssl_ca_cert = f"http://127.0.0.1:{server.port}", None
        kube = Kube("home", configuration)
        kube.asked, kube.spent = [], asyncio.Event()
        try:
            yield kube
        finally:
            await kube.close()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses that were asked for, none of which is made."""
    asked, sleep = [], asyncio.sleep
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: asked.append(seconds) or sleep(0))
    return asked


async def test_a_list_that_outlasts_its_token_starts_again():
    async with answering(page(1, "gone", more="x"), refusal(410), page(2, "a", more="y"), page(2, "b")) as kube:
        assert await kube.list(kube.pods) == [thing("a"), thing("b")]
    assert [each.query.get("continue") for each in kube.asked] == [None, "x", None, "y"]


async def test_throttling_is_obeyed_and_is_no_outage(pauses, monkeypatch):
    monkeypatch.setattr(adapter, "_THROTTLED", 3600)
    async with answering(refusal(429, **{"Retry-After": "7"})) as kube:
        calling = asyncio.create_task(kube.call("GET", kube.pods))
        await kube.spent.wait()
        calling.cancel()
    assert 7 <= max(pauses) < 8
    assert kube.outage is None


async def test_an_object_too_large_for_etcd_is_not_waited_for():
    async with answering(refusal(500, "etcdserver: request is too large")) as kube:
        with pytest.raises(ApiError, match="too large"):
            await kube.call("POST", kube.pods, {})


async def test_a_replaced_token_is_read_again(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("old")
    (tmp_path / "ca.crt").write_text("unused")
    monkeypatch.setenv("SKERRY_SERVICE_ACCOUNT", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    account, later = adapter.service_account(), datetime.datetime.now() + datetime.timedelta(minutes=2)
    (tmp_path / "token").write_text("new")
    clock = SimpleNamespace(datetime=SimpleNamespace(now=lambda: later), timedelta=datetime.timedelta)
    monkeypatch.setattr(incluster_config, "datetime", clock)
    assert (await account.auth_settings())["BearerToken"]["value"] == "bearer new"


async def test_a_watch_goes_on_from_a_bookmark_and_lists_only_when_it_must():
    answers = [
        page(1, "a", "b"),
        stream(("ADDED", thing("c", 2)), ("BOOKMARK", {"metadata": {"resourceVersion": "5"}})),
    ]
    answers += [refusal(429), stream(("ERROR", {"code": 410})), page(8, "a", more="x"), refusal(410), page(9, "c")]
    seen = {}
    async with answering(*answers) as kube:
        informer = Informer(kube, kube.pods, seen.__setitem__)
        await informer.load()
        following = asyncio.create_task(informer.follow())
        await kube.spent.wait()
        following.cancel()
    assert [each.query["resourceVersion"] for each in kube.asked if "watch" in each.query] == ["1", "5", "5", "9"]
    assert seen == {"a": None, "b": None, "c": thing("c")}


async def test_a_refused_event_does_not_hold_back_the_last_status():
    async with answering(fine(), refusal(403, "exceeded quota")) as kube:
        status_writer = ResourceStatusWriter(kube, thing("a"), [], lambda: None, set())
        status_writer.show(BlockStatus(name="a", phase="Running"))
        await asyncio.sleep(0)
        status_writer.show(BlockStatus(name="a", phase="Succeeded"))
        await kube.spent.wait()
        status_writer._writer.cancel()
    assert kube.asked[-1].body[-1]["value"]["phase"] == "Succeeded"


async def test_a_status_that_does_not_fit_beside_its_spec_is_cut_to_the_phase():
    async with answering(refusal(413)) as kube:
        status_writer = ResourceStatusWriter(kube, thing("a"), [], lambda: None, set())
        status_writer.show(BlockStatus(name="a", phase="Failed", stages={"s": StageStatus(phase="Failed")}))
        await kube.spent.wait()
        status_writer._writer.cancel()
    whole, cut = (each.body[-1]["value"] for each in kube.asked)
    assert (list(whole["stages"]), cut["stages"], cut["phase"]) == (["s"], {}, "Failed")


async def test_a_result_in_the_resource_shows_no_secret():
    stage = StageStatus(phase="Succeeded", result={"url": "ftp://ann:hunter2@archive/a", "token": "hunter2", "n": 1})
    async with answering() as kube:
        status_writer = ResourceStatusWriter(kube, thing("a"), [], lambda: None, set())
        status_writer.show(BlockStatus(name="a", phase="Running", stages={"s": stage}))
        await kube.spent.wait()
        status_writer._writer.cancel()
    shown = kube.asked[0].body[-1]["value"]["stages"]["s"]["result"]
    assert shown == {"url": "ftp://ann@archive/a", "token": "…", "n": 1}


async def test_a_late_sight_of_a_deleted_block_begins_no_run(tmp_path, monkeypatch):
    async def claim_uid(_):
        return "claim"

    monkeypatch.setattr("skerry_operator.kubernetes.blocks.buffer_claim_uid", claim_uid)
    late = thing("a") | {"spec": {"stages": [{"name": "a", "command": ["true"]}]}}
    late["metadata"]["annotations"] = {UID_ANNOTATION: "a"}
    async with Laptop(tmp_path) as laptop, answering(page(1), refusal(404)) as kube:
        blocks = Blocks(
            kube, laptop.processing, await laptop.record_store.store.acquire("leader", "test", wait=False), []
        )
        serving = asyncio.create_task(blocks.run())
        await blocks.recovered.wait()
        blocks.on_event(late, gone=False)
        while blocks._blocks:
            assert not blocks.faulted
            await asyncio.sleep(0)
        serving.cancel()
        assert len(kube.asked) == 2 and await laptop.processing.submission("a") is None


@pytest.mark.parametrize(
    ("answer", "terminating"),
    [
        (lambda: refusal(403, "unable to create new content in namespace home because it is being terminated"), True),
        (lambda: refusal(403, "exceeded quota"), False),
        (lambda: refusal(422, "involvedObject.namespace: Invalid value"), False),
    ],
)
async def test_only_a_terminating_namespace_is_taken_for_one(answer, terminating):
    async with answering(answer()) as kube:
        assert await is_terminating(kube) == terminating
    assert kube.asked[0].query["dryRun"] == "All"


@asynccontextmanager
async def following_kubelet():
    """Each pod has printed its own name, and then stays silent."""

    async def handle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(f"2026-01-01T00:00:00.000000000Z {request.path.split('/')[-2]}\n".encode())
        if "follow" in request.query:
            await asyncio.Future()
        return response

    async with RawTestServer(handle, host="127.0.0.1") as server, asyncio.timeout(60):
        kube = Kube("home", client.Configuration(host=f"http://127.0.0.1:{server.port}"))
        try:
            yield kube
        finally:
            await kube.close()


async def test_quiet_logs_take_turns_at_being_followed(tmp_path, monkeypatch):
    monkeypatch.setattr(pod_logs, "_TURN", 0.2)
    paths, turns = [tmp_path / f"{name}.log" for name in "abc"], asyncio.Semaphore(1)
    async with following_kubelet() as kube:
        logs = [pod_logs.PodLog(kube, path.stem, path, turns) for path in paths]
        for log in logs:
            log.follow()
        while not all(path.exists() and path.read_bytes() for path in paths):
            await asyncio.sleep(0)
        assert [await log.last_lines() for log in logs] == [b"a\n", b"b\n", b"c\n"]
        for log in logs:
            await log.close()
    assert sorted(tmp_path.iterdir()) == paths


async def test_a_log_that_the_buffer_refuses_is_still_read_from_its_pod(tmp_path):
    (tmp_path / "file").touch()
    async with following_kubelet() as kube:
        log = pod_logs.PodLog(kube, "pod", tmp_path / "file/a.log", asyncio.Semaphore())
        assert await log.last_lines() == b"pod\n"
        assert await pod_logs.read_live_log(kube, "pod", tmp_path / "file/a.log", 1) == b"od\n"
