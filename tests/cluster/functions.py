"""The Python stages of the cluster tests."""

import hashlib
import os
import socket
import subprocess
import threading
import time

import numpy as np


def write(ctx, text):
    (ctx.outputs["data"] / "text").write_text(text)
    return {"length": len(text)}


def write_late(ctx):
    """Each rank, or a Dask worker, leaves a thread and a process that write after the function has returned."""

    def leave(name):
        def finish(file):
            time.sleep(3)
            with file:
                file.write("whole\n")

        threading.Thread(target=finish, args=[(folder / f"thread-{name}").open("w")]).start()
        subprocess.Popen(f"(sleep 8; echo whole) > {folder}/process-{name} 2>&1", shell=True)

    folder = ctx.outputs["x"]
    if "DASK_SCHEDULER_ADDRESS" in os.environ:
        ctx.dask.submit(leave, "worker").result()
    else:
        leave(os.environ.get("PMI_RANK", "0"))


def report_and_wait(ctx):
    ctx.progress(3, 10)
    time.sleep(600)


def raise_error(ctx):
    print("about to fail")
    raise KeyError("no such antenna")


def publish_large(ctx):
    array = np.arange(64 * 1024 * 1024 // 8, dtype=np.float64)
    ctx.queue("q").put(array, key="large")
    return hashlib.sha256(array).hexdigest()


def digest_messages(ctx):
    return [hashlib.sha256(message.value).hexdigest() for message in ctx.queue("q")]


def publish_forever(ctx):
    while True:
        ctx.queue("q").put(1)
        time.sleep(0.1)


def count_messages(ctx):
    return sum(1 for _ in ctx.queue("q"))


def gather_ranks(ctx):
    total = np.empty(1 << 20)
    ctx.comm.Allreduce(np.full(1 << 20, ctx.comm.rank + 1.0), total)
    return {"hosts": ctx.comm.gather(socket.gethostname()), "sum": total[-1]}


def leave_early(ctx, how):
    if ctx.comm.rank == 0:
        ctx.comm.barrier()
    elif how == "exit":
        os._exit(0)


def ask_workers(ctx):
    return sorted(ctx.dask.run(lambda: os.environ["HOSTNAME"]).values())


def wait_for_go(ctx):
    """Waits until the test lets the first attempt go on."""
    while ctx.attempt == 1 and not (ctx.scratch / "go").exists():
        time.sleep(0.05)


def write_when_told(ctx):
    wait_for_go(ctx)
    (ctx.outputs["data"] / "text").write_text(f"attempt {ctx.attempt}")
    return ctx.attempt


def measure_when_told(ctx, text):
    wait_for_go(ctx)
    return len(text)


def publish_numbers(ctx, count):
    for number in range(count):
        ctx.queue("q").put(number + count * (ctx.index or 0))
        if number == count // 2:
            wait_for_go(ctx)


def collect_numbers(ctx):
    numbers = []
    for message in ctx.queue("q"):
        numbers.append(message.value)
        ctx.progress(len(numbers))
    (ctx.outputs["data"] / "numbers").write_text(" ".join(map(str, sorted(numbers))))


def mail_once(ctx):
    from skerry.flow import source

    def mail(number):
        ctx.progress(number)
        time.sleep(1)

    return source(range(1, 3600)).sink(mail, once=True, name="mail").persistent()


def square_on_workers(ctx):
    futures = ctx.dask.map(lambda number: number**2, range(100))
    ctx.dask.gather(futures)
    ctx.progress(1)
    wait_for_go(ctx)
    ctx.dask.wait_for_workers(2)
    return sum(ctx.dask.gather(futures))


def reduce_when_told(ctx):
    ctx.comm.barrier()
    ctx.progress(1)
    wait_for_go(ctx)
    return ctx.comm.allreduce(ctx.comm.rank + 1)


def fail_on_rank_two(ctx):
    if ctx.comm.rank == 2:
        raise ArithmeticError("the matrix is singular")
    ctx.comm.barrier()


def knock_with_no_credential(ctx):
    """What Dask and the cache of this very engine say to a client that shows nothing."""
    import ssl

    import redis

    assert ctx.cache.ping()
    cache = ctx.cache.get_connection_kwargs()
    try:
        answers = {"cache": redis.Redis(cache["host"], cache["port"], ssl=True, ssl_cert_reqs="none").ping()}
    except redis.AuthenticationError:
        answers = {"cache": "refused"}

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    host, port = ctx.dask.scheduler.address.removeprefix("tls://").split(":")
    try:
        with context.wrap_socket(socket.create_connection((host, int(port)), timeout=30)) as stranger:
            answers["dask"] = "greeted" if stranger.recv(1) else "refused"
    except (ssl.SSLError, ConnectionError):
        answers["dask"] = "refused"
    ctx.progress(1)
    wait_for_go(ctx)
    return answers
