"""Tasks joined by queues."""

import pytest

from skerry_model.engine import Share
from skerry_model.events import Exit
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.core.effects import DropTopics, EndStreams, Occupy
from skerry_operator.core.observations import EngineExited
from tests.core.story import Story

QUEUE_GROUP = """
supervision: {backoff: 0s, rules: [{exitCodes: [75], action: restart}, {exitCodes: [3], action: stop}]}
queues: {q: {delivery: shared}}
stages:
  - {name: first}
  - {name: talk, forEach: range(2), publishes: [q], after: [first]}
  - {name: hear, subscribes: [q], engine: {kind: mpi, ranks: 3}}
"""


@pytest.fixture
def story():
    story = Story(QUEUE_GROUP)
    story.finish("first")
    return story


def topics(story):
    return {each.engine.queues["q"].topic for each in story.running.values()}


def test_they_start_together():
    story = Story(QUEUE_GROUP)
    assert story.told("hear") == ("Pending", "Waiting", "starts together with talk, to which it is joined by a queue")
    story.finish("first")
    link = story.engine("hear").queues["q"]
    assert (len(story.running), link.streams, link.partitions, link.share) == (3, 2, 3, Share(first=0, readers=3))


def test_no_success_counts_until_every_publishers_does(story):
    story.finish("talk.0", "hear")
    assert story.status.done == 1
    story.finish("talk.1")
    assert story.status.phase == "Succeeded"
    [dropped] = {each.prefix for each in story.seen(DropTopics)}
    assert story.state.instances["hear"].queues["q"].topic.startswith(dropped)


def test_a_publishers_restart_restarts_all_on_fresh_topics(story):
    before = topics(story)
    story.finish("talk.0")
    story.fail("talk.1", code=75)
    assert set(story.running) == story.stopped == {"hear"}
    story.finish("hear")
    assert len(story.running) == 3
    assert len(topics(story) | before) == 2


def test_a_subscriber_restarts_alone(story):
    story.fail("hear", code=75)
    assert (story.engine("hear").attempt, story.stopped, len(topics(story))) == (2, set(), 1)


def test_a_dropped_publishers_streams_are_ended(story):
    story.fail("talk.1", code=3)
    assert [each.streams for each in story.seen(EndStreams)] == [("talk.1",)]
    assert story.finish_all().status.phase == "Succeeded"


def test_a_publisher_whose_group_is_dropped_counts_as_dropped():
    story = Story("""
    queues: {q: {}}
    stages:
      - {name: band, forEach: range(2), minSucceeded: 1, stages: [{name: talk, publishes: [q]}]}
      - {name: hear, subscribes: [q]}
    """)
    story.fail("talk.1")
    assert [each.streams for each in story.seen(EndStreams)] == [("talk.1",)]
    assert story.finish_all().told("hear")[0] == "Succeeded"


def test_a_failed_publisher_ends_the_others(story):
    story.fail("talk.1")
    assert story.stopped == {"talk.0", "hear"}
    assert story.finish_all().phases == ("Failed", {"first": "Succeeded", "talk": "Failed", "hear": "Cancelled"})


def test_the_streams_of_a_command_are_ended_for_it():
    story = Story("queues: {q: {}}\nstages: [{name: a, command: [x], publishes: [q]}, {name: b, subscribes: [q]}]")
    story.finish("a")
    assert [each.streams for each in story.seen(EndStreams)] == [("a",)]


def test_a_grant_that_crosses_a_restart_is_not_given_twice(story):
    """The subscriber is granted resources just as its publisher's restart withdraws the request for it."""
    other = Account(story.scheduler, lambda _: None)
    other.take(Occupy(story.engine("hear"), ["north", "south"] * 10_000))
    story.fail("hear", code=75)
    story.finish("talk.0")
    story.inbox.append(EngineExited("talk.1", story.running.pop("talk.1").engine.name, Exit(cause="Error", code=75)))
    other.leave()
    story.observe()
    assert set(story.running) == set(story.account.holdings) == {"talk.0", "talk.1", "hear"}
    assert story.finish_all().status.phase == "Succeeded"
    assert not any(story.scheduler.occupancy.used.values())


def test_a_fan_cut_short_by_a_queue_is_cancelled_and_not_blamed():
    story = Story("""
    queues: {q: {}}
    stages:
      - {name: first}
      - {name: talk, publishes: [q], after: [first]}
      - {name: hear, subscribes: [q], forEach: [1], minSucceeded: 1, after: [{stage: first, outcome: Any}]}
    """)
    story.fail("first")
    assert story.phases == ("Failed", {"first": "Failed", "talk": "Cancelled", "hear": "Cancelled"})
