"""The example flow on a cluster, where its journal is in Kafka."""

from tests.cluster.harness import until
from tests.cluster.test_examples import apply_and_wait, collect
from tests.flow.test_commands import check_example


def test_the_example_and_its_replay_with_the_service_down(default, tmp_path):
    def journals():
        return {topic for topic in default.topics() if "-flow-" in topic}

    first = apply_and_wait(default, "flaky-service", tmp_path / "first")
    check_example(tmp_path / "first/look-up.sources")
    assert first["stages"]["look-up"]["counters"]["dropped"] == 1

    default.skerry("rerun", "flaky-service", "-p", "replay=1/fit:0", "-p", "failures=1")
    second = collect(default, "flaky-service", tmp_path / "second")
    check_example(tmp_path / "second/look-up.sources")
    assert second["stages"]["look-up"]["counters"].keys() == {"restored"}

    assert len(journals()) == 2
    default.kubectl("delete", "pb", "flaky-service")
    until(lambda: not journals())
