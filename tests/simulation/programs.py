"""What the programs of a drawn workflow do. All that one makes depends on all that it saw."""

import hashlib
import json

FAILS = 3
"""The exit code of a program whose argument `fails` is true."""


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]


def result_of(stage, saw):
    tag = digest(stage, saw)
    return {"n": int(tag[0], 16) % 4, "ok": int(tag[1], 16) % 3 > 0, "tag": tag}


def folder(tag):
    """An output or a download: a file, and two subfolders to select from."""
    return {"tag": tag, "0": {"tag": f"{tag}/0"}, "1": {"tag": f"{tag}/1"}}
