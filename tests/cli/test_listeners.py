"""No part of a run on a laptop can be reached from another machine, unless the user names an address."""

import ipaddress
import socket
from contextlib import suppress

import psutil
import pytest

from tests.services.cache import require_cache_server
from tests.waiting import wait_until

STAGES = """
import os, time
from pathlib import Path

def hold(ctx):
    here = Path(os.environ["HERE"])
    (here / "up" / ctx.stage).write_text(ctx.host)
    while not (here / "go").exists():
        time.sleep(0.05)

def dask(ctx):
    ctx.dask.submit(int).result()
    ctx.cache.ping()
    hold(ctx)

def mpi(ctx):
    ctx.comm.allreduce(1)
    hold(ctx)

def flow(ctx):
    from skerry.flow import source

    return source([ctx]).map(hold).publish(ctx.queue("held"))
"""

EVERY_KIND = """
    type: realtime
    queues: {held: {global: true}}
    stages:
      - {name: dask, python: "stages:dask", engine: {kind: dask, workers: 1, dashboard: true, cache: {}}}
      - {name: ucx, python: "stages:mpi", engine: {kind: mpi, ranks: 2}}
      - {name: libfabric, python: "stages:mpi", engine: {kind: mpi, ranks: 2}, env: {MPIR_CVAR_CH4_NETMOD: ofi}}
      - {name: telescope, python: "skerry_radio.receive.telescope:serve", ports: {tango: {}}}
      - name: receive
        python: skerry_radio.receive.receiver:receive
        with:
          tango: ["tango://${{ stages.telescope.addresses.tango }}/skerry/telescope/1/pointing#dbase=no"]
        ports: {data: {protocol: UDP}}
        outputs: {stream: {keep: true}}
      - {name: simulate, python: "skerry_radio.simulate:observation", outputs: {observation: {}, truth: {}}}
      - name: play
        python: skerry_radio.receive.sender:play
        with:
          address: ${{ stages.receive.addresses.data }}
          telescope: ${{ stages.telescope.addresses.tango }}
          lead: 600  # of start heaps, so that the stream stays open
        inputs: {simulation: {from: simulate.observation}}
      - {name: flow, python: "stages:flow", engine: {kind: stream}, publishes: [held]}
"""


@pytest.fixture(autouse=True)
def stages(project):
    require_cache_server()
    project.write("stages.py", STAGES)
    (project / "up").mkdir()
    project.env.pop("SKERRY_LISTEN", None)


def listeners(*commands):
    """The address, protocol and owner of each socket with no peer that these processes or their descendants hold."""
    found = set()
    for root in (psutil.Process(command.pid) for command in commands):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                owner = process.environ().get("SKERRY_STAGE") or "".join(process.cmdline()[2:3])
                if process.name().endswith("-server"):  # Redis writes its title over both
                    owner = "cache"
                for each in process.net_connections("inet"):
                    if each.status == psutil.CONN_LISTEN or (each.type == socket.SOCK_DGRAM and not each.raddr):
                        found.add((*each.laddr, "UDP" if each.type == socket.SOCK_DGRAM else "TCP", owner))
    return found


def watch(project, commands, stages):
    """Every listener that is seen from the start until these stages are at work."""
    seen = set()

    def are_up():
        assert all(command.poll() is None for command in commands), commands[0].communicate(timeout=10)
        up = {file.name for file in (project / "up").iterdir()}
        seen.update(listeners(*commands))
        return up >= stages and seen

    return wait_until(are_up, 180)


def wait_for_event_ports(run):
    """TANGO opens two for its first subscriber."""
    wait_until(lambda: sum(owner == "telescope" for *_, owner in listeners(run)) >= 3, 120)


def end(project, run):
    project.write("go")
    run.terminate()
    run.communicate(timeout=120)


def test_every_listener_of_every_kind_of_engine_is_on_loopback(project):
    project.block(live=EVERY_KIND, batch="stages: [{name: pool, python: 'stages:hold', forEach: range(1), pool: 1}]")
    run, ui = project.start("run", "block.yaml", "--cpus", "64"), project.start("ui", "--no-browser")
    seen = watch(project, [run, ui], {"dask", "ucx", "libfabric", "pool", "flow"})
    wait_for_event_ports(run)
    wait_until(lambda: any(owner == "play" for *_, owner in listeners(run)), 60)
    seen |= listeners(run, ui)
    end(project, run)

    assert [each for each in seen if not ipaddress.ip_address(each[0]).is_loopback] == []
    owners = {owner for *_, owner in seen}
    assert owners >= {"run", "ui", "dask", "cache", "libfabric", "telescope", "receive", "play"}


def test_only_a_stages_own_ports_go_to_the_address_that_the_user_names(project):
    # On Linux this stands for another interface, with no traffic leaving the machine.
    project.env["SKERRY_LISTEN"] = named = "127.0.0.2"
    project.block("""
        stages:
          - {name: plain, python: "stages:hold"}
          - {name: dask, python: "stages:dask", engine: {kind: dask, workers: 1, cache: {}}, ports: {own: {}}}
          - {name: telescope, python: "skerry_radio.receive.telescope:serve", ports: {tango: {}}}
          - name: receive
            python: skerry_radio.receive.receiver:receive
            with: {tango: "tango://${{ stages.telescope.addresses.tango }}/skerry/telescope/1/pointing#dbase=no"}
            ports: {data: {protocol: UDP}}
            outputs: {stream: {}}
    """)
    run = project.start("run", "block.yaml", "--cpus", "64")
    watch(project, [run], {"plain", "dask"})
    addresses = wait_until(lambda: project.json("status", "demo")[0]["stages"]["receive"].get("addresses"), 60)
    wait_for_event_ports(run)
    seen = listeners(run)
    end(project, run)

    assert {(host, owner) for host, _, _, owner in seen} == {
        ("127.0.0.1", "run"),
        ("127.0.0.1", "dask"),
        ("127.0.0.1", "cache"),
        (named, "telescope"),
        (named, "receive"),
    }
    assert (named, int(addresses["data"].removeprefix(f"{named}:")), "UDP", "receive") in seen
    assert [(project / "up" / stage).read_text() for stage in ("plain", "dask")] == ["127.0.0.1", named]


@pytest.mark.parametrize(
    ("address", "fault"),
    [("0.0.0.0", "one interface"), ("::", "one interface"), ("eth0", "IPv4 or IPv6"), ("203.0.113.9", "cannot listen")],
)
def test_an_address_that_cannot_be_listened_on_is_refused(project, address, fault):
    project.env["SKERRY_LISTEN"] = address
    project.block("stages: [{name: a, command: ['true'], ports: {data: {}}}]")
    message = project.skerry("run", "block.yaml", code=2).stderr
    assert "SKERRY_LISTEN" in message and fault in message
