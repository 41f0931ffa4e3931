"""A pod's log is kept whole, though its node rotates it and removes it."""

import pytest

from tests.cluster.harness import OPERATOR, block, shell, until

# With what the node adds to each line, this just passes the 10 MiB at which the kubelet rotates a log.
FLOOD = "awk 'BEGIN { for (n = 0; n < 10100; n++) printf \"%01000d\\n\", n }'"
FLOODED = "".join(f"{n:01000}\n" for n in range(10100))


def waits_for(word):
    return f"until [ -e /tmp/{word} ]; do sleep 0.1; done"


def tell(release, pod, word):
    release.kubectl("exec", pod["metadata"]["name"], "--", "touch", f"/tmp/{word}")


def saved(release, name):
    return release.inside("sh", "-c", f"cat /buffer/blocks/{name}-*/1/logs/*.log", check=False)


def test_a_log_outlasts_its_rotation(shared):
    script = f"echo first; {waits_for('flood')}; {FLOOD}; {waits_for('end')}; echo last; exit 3"
    shared.apply(block("chatty", shell("a", script)))
    (pod,) = shared.running("chatty", "a")
    until(lambda: saved(shared, "chatty") == "first\n")
    tell(shared, pod, "flood")
    until(lambda: saved(shared, "chatty").endswith(FLOODED[-100:]))
    until(lambda: "first" not in shared.kubectl("logs", pod["metadata"]["name"], "--limit-bytes=9", check=False).stdout)
    assert shared.skerry("logs", "chatty", "a").stdout == f"first\n{FLOODED}"
    tell(shared, pod, "end")
    assert shared.finish("chatty", "Failed")["message"].endswith("\n  last")
    assert shared.skerry("logs", "chatty", "a").stdout == f"first\n{FLOODED}last\n"
    assert shared.inside("sh", "-c", "ls /buffer/blocks/chatty-*/1/logs") == "a@1.main.log\n"


@pytest.mark.faults
def test_a_new_operator_goes_on_with_a_log(shared):
    shared.apply(block("resumed-log", shell("a", f"echo before; {waits_for('end')}; echo after")))
    (pod,) = shared.running("resumed-log", "a")
    until(lambda: saved(shared, "resumed-log") == "before\n")
    shared.kubectl("delete", "pod", "-l", OPERATOR)
    tell(shared, pod, "end")
    shared.finish("resumed-log")
    shared.kubectl("rollout", "status", "deployment/skerry-operator")
    assert shared.skerry("logs", "resumed-log", "a").stdout == "before\nafter\n"


def test_what_a_stopped_pod_prints_is_kept(shared):
    script = f"trap 'echo goodbye; exit 1' TERM; echo hello; {waits_for('never')}"
    shared.apply(block("last-words", shell("a", script)))
    until(lambda: saved(shared, "last-words") == "hello\n")
    shared.skerry("cancel", "last-words")
    shared.finish("last-words", "Cancelled")
    assert shared.skerry("logs", "last-words", "a").stdout == "hello\ngoodbye\n"
