"""What a program sees in a pod."""

from tests.cluster.harness import BUSYBOX, block, python, shell

_PRYING = """
test "$(cat in/data/text)" = secret
for attempt in 'touch in/data/new' 'rm in/data/text' 'chmod 777 in/data' 'mv in/data/text in/data/moved'; do
    if $attempt; then echo "could $attempt"; exit 1; fi
done
find / -path /proc -prune -o -path /sys -prune -o \\
    \\( -name text -o -name private -o -name token \\) -print > out/seen/files || true
env | grep -e ETCD -e TOKEN -e KAFKA >> out/seen/files || true
"""


def test_a_busybox_stage_reads_its_input_and_nothing_else(shared):
    status = shared.run(
        block(
            "prying",
            python("write", "write", **{"with": {"text": "secret"}}, outputs={"data": {}}),
            shell("other", "touch out/own/private scratch/private", outputs={"own": {}}),
            shell(
                "pry",
                _PRYING,
                inputs={"data": {"from": "write.data"}},
                outputs={"seen": {"product": True}},
                after=["other"],
            ),
        )
    )
    assert shared.read(status, "pry.seen", "files") == "/island/in/data/text\n"


def test_an_output_is_handed_on_with_no_copy(shared):
    inode = "stat -c %i {}/file > result.json"
    status = shared.run(
        block(
            "no-copy",
            shell("a", f"touch out/x/file; {inode.format('out/x')}", outputs={"x": {}}),
            shell("b", inode.format("in/x"), inputs={"x": {"from": "a.x"}}),
        )
    )
    assert status["stages"]["a"]["result"] == status["stages"]["b"]["result"] > 0


def test_text_reaches_the_program_as_it_was_written(shared):
    text = "$(HOME) $$ `id` 'é' \"*\" \\n"
    script = 'printf "%s\\n" "$1" "$TEXT" "$SKERRY_BLOCK $SKERRY_STAGE $SKERRY_ATTEMPT $SKERRY_INDEX" > out/x/text'
    stage = {
        "name": "say",
        "image": BUSYBOX,
        "forEach": ["only"],
        "command": ["sh", "-c", script, "sh", "${{ parameters.text }}"],
        "env": {"TEXT": text},
        "outputs": {"x": {"product": True}},
    }
    status = shared.run(block("text", stage, parameters={"text": text}))
    assert shared.read(status, "say.x", "0/text").splitlines() == [text, text, "text say 1 0"]
