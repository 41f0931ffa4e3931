import uuid

from tests.engines.island import Island

SOURCE = """
    from skerry.flow import source

    def main(ctx, replay):
        fetched = source(range(5)).map(lambda n: (n, "{fetcher}"), name="fetch")
        scored = fetched.map(lambda pair: f"{{pair[1]}} {{pair[0] * {factor}}}", name="score")
        return scored.collect().persistent(replay)
"""


def test_a_replay_goes_on_with_changed_code(kafka, tmp_path):
    journal = f"skerry-{uuid.uuid4().hex}-"

    def run(number, replay, **code):
        with Island(tmp_path / f"island-{number}", tmp_path / f"code-{number}") as island:
            island.env |= kafka.environment
            fields = {"kind": "stream", "journal": journal, "run": number, "arguments": {"replay": replay}}
            assert island.run(SOURCE.format(**code), **fields) == 0
            return island.result["collect"]

    assert run(1, "", fetcher="old", factor=1) == ["old 0", "old 1", "old 2", "old 3", "old 4"]
    assert run(2, "1/fetch:4,score:2", fetcher="new", factor=10) == ["old 0", "old 1", "old 20", "old 30", "new 40"]
