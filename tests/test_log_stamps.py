"""However a pod's log is cut into reads, its copy holds each line once, or says where some may be missing."""

from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_operator.kubernetes.pods.log_stamps import GAP, Bookmark, Continuation

LOOKS_STAMPED = b"2026-01-01T00:00:00.000000000Z mine"


def stamp(milliseconds):
    return f"2026-01-01T00:00:{milliseconds // 1000:02}.{milliseconds % 1000:03}000000Z"


def served(lines, bookmark):
    """What the kubelet sends of these lines, for a `sinceTime` that it takes to the second."""
    return b"".join(f"{stamp(at)} ".encode() + text for at, text in lines if stamp(at)[:19] >= bookmark.stamp[:19])


def copy(saved, bookmark, stream, size=10**6):
    log = Continuation(bookmark, len(saved))
    return saved + b"".join(log.feed(stream[at : at + size]) for at in range(0, len(stream), size)), log.bookmark


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 700]), st.sampled_from([b"", b"a b", b"\r\xff" * 30, LOOKS_STAMPED]))),
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 100), st.booleans())),
)
def test_reads_that_break_off_anywhere_add_up_to_the_log(steps, reads):
    lines = [(sum(step for step, _ in steps[: n + 1]), text + b"\n") for n, (_, text) in enumerate(steps)]
    saved, bookmark = b"earlier pod\n", Bookmark(offset=12)
    for part, size, marked in [*reads, (1, 7, True)]:
        stream = served(lines, bookmark)
        saved, moved = copy(saved, bookmark, stream[: round(part * len(stream))], size)
        bookmark = moved if marked else bookmark  # the operator may die between the two writes
    assert saved == b"earlier pod\n" + b"".join(text for _, text in lines)


def test_a_rotation_between_two_reads_is_told_once():
    saved, bookmark = copy(b"", Bookmark(offset=0), served([(1, b"one\n")], Bookmark(offset=0)))
    for newest in ([(3, b"three\n")], [(3, b"three\n"), (4, b"four")]):
        saved, bookmark = copy(saved, bookmark, served(newest, bookmark))
    assert saved == b"one\n" + GAP + b"three\nfour"


def test_stamps_out_of_order_are_no_gap():
    lines = [(1, b"first\n"), (3, b"out\n"), (2, b"err\n"), (4, b"last\n")]
    saved, bookmark = copy(b"", Bookmark(offset=0), served(lines[:3], Bookmark(offset=0)))
    assert copy(saved, bookmark, served(lines, bookmark))[0] == b"first\nout\nerr\nlast\n"


def test_the_kubelets_own_complaints_are_left_out():
    start = Bookmark(offset=0)
    assert copy(b"", start, b"unable to retrieve container logs for containerd://0123")[0] == b""
    assert copy(b"", start, served([(1, b"one\n")], start) + b"failed to create fsnotify watcher", 5)[0] == b"one\n"
