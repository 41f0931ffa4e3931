"""A user's module, for mypy. Each ignore marks a mistake that it must find, since an unused one is an error."""

from collections.abc import Iterator
from typing import Any, assert_type

from skerry import Queue
from skerry.flow import Flow, Stateful, Stream, merge, n_out_of, source, synchronize


class Longest(Stateful[str, int, float]):
    length = 0

    def decide(self, message: str) -> Iterator[int]:
        yield len(message)

    def apply(self, event: int) -> Iterator[float]:
        self.length = max(self.length, event)
        yield self.length


def lengths(words: Stream[str]) -> Stream[int]:
    return words.map(len)


def build(queue: Queue) -> Flow:
    words = source(["a b", "c"]).split(lambda line: line.split())
    assert_type(words, Stream[str])
    assert_type(source(lambda start: range(start, 9)), Stream[int])
    assert_type(source(queue), Stream[Any])
    assert_type(source(queue, pick=lambda message: message.sender), Stream[str])
    assert_type(words.filter(str.isupper).group(2).split(), Stream[str])
    assert_type(words.stateful(Longest), Stream[float])
    assert_type(synchronize(words, words.via(lengths)), Stream[tuple[str, int]])
    assert_type(n_out_of(1, words, merge(words, words)), Stream[list[str]])
    words.via(lengths).map(str.upper)  # type: ignore[arg-type]
    words.via(lengths).stateful(Longest)  # type: ignore[arg-type]
    words.broadcast(lengths)  # type: ignore[arg-type]
    return words.broadcast(lambda each: each.sink(print), lambda each: each.publish(queue, key=len))
