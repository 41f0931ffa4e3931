import pytest

from skerry_config_db import Delete
from skerry_config_db.embedded import EmbeddedStore
from skerry_config_db.etcd import EtcdStore
from tests.config_db.proxy import Proxy
from tests.services.etcd import EtcdServer


@pytest.fixture(scope="package")
def etcd(tmp_path_factory):
    with EtcdServer(tmp_path_factory.mktemp("etcd")) as server:
        yield server


@pytest.fixture
def own_etcd(tmp_path):
    """A server that the test may kill or reconfigure."""
    with EtcdServer(tmp_path / "etcd") as server:
        yield server


@pytest.fixture
async def connect():
    """Opens the store in a folder or named by an environment, and closes it after the test."""
    stores = []

    def connect(place):
        stores.append(EtcdStore.from_environment(place) if isinstance(place, dict) else EmbeddedStore(place))
        return stores[-1]

    yield connect
    for store in stores:
        await store.close()


@pytest.fixture(params=["embedded", "etcd"])
def place(request, tmp_path):
    return tmp_path / "state" if request.param == "embedded" else request.getfixturevalue("etcd").environment


@pytest.fixture
async def store(connect, place):
    """An empty store, of each kind in turn."""
    store = connect(place)
    await store.commit([Delete("/skerry/", prefix=True)])
    return store


@pytest.fixture
async def direct(connect, etcd):
    """An empty store on etcd."""
    store = connect(etcd.environment)
    await store.commit([Delete("/skerry/", prefix=True)])
    return store


@pytest.fixture
async def proxy(etcd):
    async with Proxy(etcd.port) as proxy:
        yield proxy


@pytest.fixture
async def proxied(connect, direct, proxy):
    """The same store as `direct`, already connected by way of `proxy`."""
    store = connect({"SKERRY_ETCD_ENDPOINTS": proxy.url})
    await store.get("/skerry/any")
    return store
