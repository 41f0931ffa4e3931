"""What a program can rely on, whether it is a pod or a process. Each side runs this block, and checks its status."""

_ISLAND = """
test -d in/data -a ! -L in/data -a -d scratch -a -z "$(ls -A out/fresh)"
test "$(cat in/data/file) $(cat out/edited/file)" = "original original"
echo changed > out/edited/file
test "$(cat in/data/file)" = original
cp -r in/data scratch/copy && test ! -L scratch/copy
"""
_TEXT = "$(HOME) $$ `id` 'é' * \\n"


def _shell(name, script, *arguments, **fields):
    return {"name": name, "command": ["sh", "-ec", script, "sh", *arguments], **fields}


SPEC = {
    "supervision": {"backoff": "0s", "rules": [{"exitCodes": [75], "action": "restart"}, {"action": "stop"}]},
    "stages": [
        _shell("make", "echo original > out/data/file", outputs={"data": {}}),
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
        "restarted": ("Succeeded", "", 2),
        "fails": ("Dropped", "Error", 1),
        "slow": ("Dropped", "Timeout", 1),
        "absent": ("Dropped", "CannotStart", 0),
    }
    assert stages["names"]["result"] == [[f"{block} names", 1, 0]]
    assert stages["text"]["result"] == len(_TEXT.encode())
    assert stages["fails"]["message"] == "exit code 9\n  last words"
    assert "no-such-program" in stages["absent"]["message"]
