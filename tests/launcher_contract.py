"""What a program can rely on, whether it is a pod or a process. Each side runs this block, and checks its status."""

_ISLAND = """
test -d in/data -a ! -L in/data -a -d scratch -a -z "$(ls -A out/fresh)"
test "$(cat in/data/file) $(cat out/edited/file)" = "original original"
echo changed > out/edited/file
test "$(cat in/data/absolute)" = original
test "$(cat in/data/file)" = original
cp -r in/data scratch/copy && test ! -L scratch/copy
"""
_TEXT = "$(HOME) $$ `id` 'é' * \\n"

# Each leaves out/x/f with the lines 1, 2 and 3, but only after its program has returned.
_LATE_WRITERS = {
    "open": "(echo 1; sleep 1; echo 2; echo 3) > out/x/f &",
    "unopened": "(sleep 1; seq 3 > out/x/f) &",
    "gaps": "for n in 1 2 3; do sleep 0.7; echo $n >> out/x/f; done &",
    "fed": "(echo 3; sleep 1; echo 1; echo 2) | sort -o out/x/f & sleep 600 &",
    "daemon": "(setsid sh -c 'sleep 1; seq 3 > out/x/f' &)",
}
# What a shell or a runtime in between would change.
_START = """
test "$(tr '\\0' '\\n' < /proc/$$/environ | grep -c -e '^odd.name=1$' -e '^PYTHONHOME=/nowhere$')" = 2
test $((0x$(sed -n 's/^SigIgn:.//p' /proc/$$/status) & 0x1001000)) = 0
test "$(ls /proc/self/fd | wc -l)" = 4
"""


def _shell(name, script, *arguments, **fields):
    return {"name": name, "command": ["sh", "-ec", script, "sh", *arguments], **fields}


SPEC = {
    "supervision": {"backoff": "0s", "rules": [{"exitCodes": [75], "action": "restart"}, {"action": "stop"}]},
    "stages": [
        _shell(
            "make", "echo original > out/data/file; ln -s $PWD/out/data/file out/data/absolute", outputs={"data": {}}
        ),
        _shell(
            "island",
            _ISLAND,
            inputs={"data": {"from": "make.data"}},
            outputs={"fresh": {}, "edited": {"copyOf": "data"}},
        ),
        _shell(
            "names",
            'echo "[\\"$SKERRY_BLOCK $SKERRY_STAGE\\", $SKERRY_ATTEMPT, $SKERRY_INDEX]" > result.json',
            forEach=[0],
        ),
        _shell("text", 'test "$1" = "$TEXT"; printf %s "$1" | wc -c > result.json', _TEXT, env={"TEXT": _TEXT}),
        _shell(
            "restarted", 'test ! -e out/x/old; touch out/x/old; [ "$SKERRY_ATTEMPT" = 2 ] || exit 75', outputs={"x": {}}
        ),
        _shell("leaves-a-child", "sleep 600 &"),
        *(_shell(name, script, outputs={"x": {}}) for name, script in _LATE_WRITERS.items()),
        _shell(
            "whole",
            'for f in in/*/f; do test "$(cat $f)" = "$(seq 3)"; done; ls in/*/f | wc -l > result.json',
            inputs={name: {"from": f"{name}.x"} for name in _LATE_WRITERS},
        ),
        _shell("late-result", "(sleep 1; echo 7) > result.json &"),
        _shell("writer-fails", "(echo 1; sleep 1; exit 3) > out/x/f &", outputs={"x": {}}),
        _shell("writer-dies", "sh -c 'echo 1; sleep 1; kill -9 $$' > out/x/f &", outputs={"x": {}}),
        _shell("endless", "while :; do echo 1; sleep 0.1; done > out/x/f &", outputs={"x": {}}, timeout="3s"),
        _shell("start", _START, env={"odd.name": "1", "PYTHONHOME": "/nowhere"}),
        _shell("edits", "chmod u+w in/data/file || echo 1 > in/data/file", inputs={"data": {"from": "make.data"}}),
        _shell("misplaced", "touch picture.fits", outputs={"x": {}}),
        _shell("threads", "echo $OMP_NUM_THREADS > result.json", resources={"cpu": 0.1}),
        _shell("long", 'sleep 0.1; test "${#1}" = 20000', "x" * 20_000),
        _shell("signalled", "kill -SEGV $$"),
        _shell("fails", "echo last words; exit 9"),
        _shell("slow", "trap 'exit 0' TERM; sleep 600 & wait", timeout="1s"),
        {"name": "absent", "command": ["no-such-program"]},
    ],
}


def check(status, block):
    stages = status["stages"]
    ended = {name: (stage["phase"], stage.get("reason", ""), stage["attempts"]) for name, stage in stages.items()}
    assert ended == {
        **dict.fromkeys(["make", "island", "names", "text", "leaves-a-child"], ("Succeeded", "", 1)),
        **dict.fromkeys([*_LATE_WRITERS, "whole", "late-result", "start", "threads", "long"], ("Succeeded", "", 1)),
        **dict.fromkeys(["writer-fails", "writer-dies", "signalled", "edits", "misplaced"], ("Dropped", "Error", 1)),
        "endless": ("Dropped", "Timeout", 1),
        "restarted": ("Succeeded", "", 2),
        "fails": ("Dropped", "Error", 1),
        "slow": ("Dropped", "Timeout", 1),
        "absent": ("Dropped", "CannotStart", 0),
    }
    assert stages["names"]["result"] == [[f"{block} names", 1, 0]]
    assert stages["text"]["result"] == len(_TEXT.encode())
    assert (stages["whole"]["result"], stages["late-result"]["result"]) == (len(_LATE_WRITERS), 7)
    assert "writing out/x/f, failed with exit code 3" in stages["writer-fails"]["message"]
    assert "writing out/x/f, failed with exit code 137" in stages["writer-dies"]["message"]
    assert "writing out/x/f" in stages["endless"]["message"]
    assert "Read-only file system" in stages["edits"]["message"]
    assert "but it left picture.fits" in stages["misplaced"]["message"]
    assert stages["threads"]["result"] == 1
    assert stages["signalled"]["message"].startswith("exit code 139 (SIGSEGV)")
    assert stages["fails"]["message"] == "exit code 9\n  last words"
    assert "no-such-program" in stages["absent"]["message"]
