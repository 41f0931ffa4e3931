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


def test_secrets_come_as_variables_or_files_but_never_our_own(shared):
    shared.kubectl("create", "secret", "generic", "archive", "--from-literal=PASSWORD=hunter2")
    pod = {"secrets": ["archive", {"name": "archive", "path": "/keys"}]}
    shared.run(block("secrets", shell("a", 'test "$PASSWORD $(cat /keys/PASSWORD)" = "hunter2 hunter2"', pod=pod)))
    for number, secret in enumerate(["skerry-api", "skerry-kafka", "sh.helm.release.v1.skerry.v1"]):
        status = shared.run(block(f"own-secret-{number}", shell("a", "true", pod={"secrets": [secret]})), "Failed")
        assert f"the Secret {secret} holds Skerry's own credentials" in status["message"]


def test_no_url_select_or_link_leads_out_of_the_island(shared):
    for number, url in enumerate(["../format", "/buffer/imports/../blocks", "file:///etc/passwd", "/var/run/secrets"]):
        status = shared.run(block(f"url-{number}", shell("a", "true", inputs={"x": {"url": url}})), "Failed")
        assert "imports" in status["message"]
    status = shared.run(block("swap", shell("a", "rmdir out/x; ln -s ../../.. out/x", outputs={"x": {}})), "Failed")
    assert "out/x is no longer a folder" in status["message"]
    status = shared.run(block("link", shell("a", "ln -s ../../.. out/x/up", outputs={"x": {}})), "Failed")
    assert "holds the link up" in status["message"]
    status = shared.run(block("result", shell("a", "ln -s /buffer/format result.json")), "Failed")
    assert "must be a regular file" in status["message"]
