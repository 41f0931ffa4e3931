"""Settings, TLS, passwords, and the users that the bootstrap makes."""

import asyncio
import os
import subprocess
import sys

import pytest
from aetcd import rpc

from skerry_config_db import MAX_WRITES, Delete, Put, Unavailable
from skerry_config_db.etcd import EtcdStore
from tests.config_db.waiting import soon, take
from tests.services.certificates import issue
from tests.services.etcd import EtcdServer


def bootstrap(environment):
    command = [sys.executable, "-m", "skerry_config_db.bootstrap"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)


@pytest.fixture(scope="module")
def as_user(tmp_path_factory):
    """Gives a user's environment for an etcd that is set up as the chart's is."""
    folder = tmp_path_factory.mktemp("tls")
    authority = issue(folder, "ca")
    for name in ("server", "root", "reader"):
        issue(folder, name, authority)
    issue(folder, "another-ca")
    flags = [f"--cert-file={folder}/server.crt", f"--key-file={folder}/server.key", "--enable-grpc-gateway=false"]
    with EtcdServer(folder, *flags, f"--trusted-ca-file={folder}/ca.crt", "--client-cert-auth", scheme="https") as etcd:

        def as_user(name, ca="ca"):
            files = {"CA": f"{ca}.crt"} | ({"CERT": f"{name}.crt", "KEY": f"{name}.key"} if name else {})
            return etcd.environment | {f"SKERRY_ETCD_{kind}": str(folder / file) for kind, file in files.items()}

        done = bootstrap(as_user("root"))
        assert done.returncode == 0, done.stderr
        yield as_user


async def test_the_reader_sees_changes_and_makes_none(connect, as_user):
    root, reader = connect(as_user("root")), connect(as_user("reader"))
    lease = await root.acquire("leader", "me", wait=False)
    await root.commit([Put("/skerry/k/a", b"1")], fence=lease)
    watch = reader.watch("/skerry/k/")
    await take(watch, 1)

    assert bootstrap(as_user("root")).returncode == 0
    longest = [Delete("/skerry/k/", prefix=True), *(Put(f"/skerry/k/{n}", b"") for n in range(MAX_WRITES - 1))]
    for writes in ([Put("/skerry/k/a", b"no")], [Delete("/skerry/k/a")], longest):
        with pytest.raises(Unavailable, match="permission denied"):
            await reader.commit(writes)
    await root.commit([Put("/skerry/k/a", b"2")], fence=lease)
    assert await take(watch, 1) == [Put("/skerry/k/a", b"2")]
    await root.compact()


async def test_a_wrong_certificate_is_named_and_not_waited_for(connect, as_user):
    by_another_name = {
        "SKERRY_ETCD_ENDPOINTS": as_user("root")["SKERRY_ETCD_ENDPOINTS"].replace("127.0.0.1", "localhost")
    }
    for environment, advice in [
        (as_user("root", ca="another-ca"), "Set SKERRY_ETCD_CA"),
        (as_user("root") | by_another_name, "as its certificate does"),
        (as_user(None), "Set SKERRY_ETCD_CERT"),
        (as_user("another-ca"), "Set SKERRY_ETCD_CERT"),
        (as_user("root") | {"SKERRY_ETCD_KEY": as_user("reader")["SKERRY_ETCD_KEY"]}, "SKERRY_ETCD_KEY"),
        (as_user("root") | {"SKERRY_ETCD_CA": __file__}, "SKERRY_ETCD_CA"),
    ]:
        with pytest.raises(Unavailable, match=advice):
            await soon(connect(environment).get("/skerry/a"))


def test_the_bootstrap_will_not_lock_everyone_out(etcd):
    done = bootstrap(etcd.environment)
    assert done.returncode == 1
    assert done.stderr.startswith("Set SKERRY_ETCD_CERT")


async def require_passwords(server):
    async with rpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        auth = rpc.AuthStub(channel)
        for name in ("root", "skerry"):
            await auth.UserAdd(rpc.AuthUserAddRequest(name=name, password="sésame", options=rpc.UserAddOptions()))
            await auth.RoleAdd(rpc.AuthRoleAddRequest(name=name))
            await auth.UserGrantRole(rpc.AuthUserGrantRoleRequest(user=name, role=name))
        ours = rpc.Permission(permType=rpc.Permission.READWRITE, key=b"/skerry/", range_end=b"/skerry0")
        await auth.RoleGrantPermission(rpc.AuthRoleGrantPermissionRequest(name="skerry", perm=ours))
        await auth.AuthEnable(rpc.AuthEnableRequest())


async def test_a_user_with_rights_to_the_prefix_alone_can_do_everything(connect, own_etcd):
    login = own_etcd.environment | {"SKERRY_ETCD_USERNAME": "skerry", "SKERRY_ETCD_PASSWORD": "sésame"}
    store = connect(login)
    await store.commit([Put("/skerry/k/a", b"1")])
    await require_passwords(own_etcd)
    lease = await store.acquire("leader", "me", wait=False)
    watch = store.watch("/skerry/k/")
    await take(watch, 1)
    await store.compact()

    own_etcd.kill()  # It forgets its tokens.
    await asyncio.to_thread(own_etcd.start)
    await soon(store.commit([Put("/skerry/k/b", b"2")], fence=lease, absent="/skerry/k/b"))
    assert await take(watch, 1) == [Put("/skerry/k/b", b"2")]
    await lease.release()
    assert await store.holder("leader") is None

    with pytest.raises(Unavailable, match="Check SKERRY_ETCD_USERNAME") as refusal:
        await soon(connect(login | {"SKERRY_ETCD_PASSWORD": "mistyped"}).get("/skerry/a"))
    assert "mistyped" not in str(refusal.value)
    with pytest.raises(Unavailable, match="Set SKERRY_ETCD_USERNAME"):
        await take(connect(own_etcd.environment).watch("/skerry/"), 1)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ENDPOINTS": ""}, "Set SKERRY_ETCD_ENDPOINTS"),
        ({"ENDPOINTS": "localhost:1"}, "is not a URL"),
        ({"ENDPOINTS": "http://localhost:port"}, "is not a URL"),
        ({"ENDPOINTS": "http://me:secret@localhost:1"}, "Move the credential"),
        ({"ENDPOINTS": "http://localhost:1,https://localhost:2"}, "must start with https"),
        ({"ENDPOINTS": "http://localhost:1", "CA": __file__}, "must start with https"),
        ({"ENDPOINTS": "https://localhost:1", "CA": "/no/such/file"}, "/no/such/file"),
        ({"ENDPOINTS": "https://localhost:1", "CERT": __file__}, "Set both"),
        ({"ENDPOINTS": "https://localhost:1", "USERNAME": "me"}, "Set both"),
    ],
)
def test_bad_settings_are_named(variables, message):
    with pytest.raises(Unavailable, match=message):
        EtcdStore.from_environment({f"SKERRY_ETCD_{name}": value for name, value in variables.items()})
