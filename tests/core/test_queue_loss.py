"""Kafka loses topics, logins or journals under a running block."""

import random

import pytest

from skerry_operator.core.decider import recover
from skerry_operator.core.effects import EndStreams, RenewLogin
from skerry_operator.core.observations import Cancel, QueuesLost
from skerry_operator.core.queue_loss import LOGIN_LOST, QUEUES_LOST
from skerry_operator.core.snapshot import snapshot
from tests.core.story import Story

QUEUE_GROUP = """
queues: {q: {}}
stages:
  - {name: talk, forEach: range(2), publishes: [q]}
  - {name: hear, forEach: range(2), subscribes: [q]}
  - {name: apart}
"""
GLOBAL = """
queues: {g: {global: true, mayRepeat: true}}
stages: [{name: talk, publishes: [g]}, {name: hear, subscribes: [g]}]
"""
MEMBERS = {"talk.0", "talk.1", "hear.0", "hear.1"}


def topics(story):
    return frozenset(link.topic for each in story.running.values() for link in each.engine.queues.values())


def lose_all(story):
    lost = topics(story)
    story.observe(QueuesLost(lost, login=True, journals=True))
    return lost


def obey(story):
    while story.stopped:
        story.fail(min(story.stopped))


@pytest.mark.parametrize("kind", ["batch", "realtime"])
def test_a_queue_group_restarts_on_fresh_topics_at_no_cost_and_says_why(kind):
    story = Story(QUEUE_GROUP, type=kind)
    for _ in range(12):
        lost = lose_all(story)
        assert story.stopped == MEMBERS
        obey(story)
        assert set(story.running) == MEMBERS | {"apart"}
        assert len(topics(story) - lost) == len(topics(story)) == 1
    assert len(story.seen(RenewLogin)) == 12
    status = story.finish_all().status
    assert status.phase == "Succeeded"
    assert [stage.rerun for stage in status.stages.values()] == [[QUEUES_LOST], [QUEUES_LOST], []]
    assert status.stages["hear"].interruptions == (24 if kind == "realtime" else 0)


def test_members_that_had_finished_run_again():
    story = Story(QUEUE_GROUP)
    story.finish("talk.0", "hear.0")
    lose_all(story)
    obey(story)
    assert set(story.running) == MEMBERS | {"apart"}


def test_a_subscriber_fails_if_its_publishers_have_succeeded_and_a_rerun_runs_them_again():
    story = Story(QUEUE_GROUP)
    story.finish("talk.0", "talk.1")
    lose_all(story)
    story.finish_all()
    phase, reason, message = story.told()
    assert (phase, reason) == ("Failed", "QueuesLost")
    assert "talk.0, which had already succeeded; rerun the block" in message
    assert set(story.rerun(failed=True).running) >= MEMBERS


def test_a_lost_login_leaves_a_subscriber_the_messages_of_publishers_that_have_succeeded():
    story = Story(QUEUE_GROUP)
    story.finish("talk.0", "talk.1")
    before = topics(story)
    story.observe(QueuesLost(login=True))
    obey(story)
    assert (topics(story), story.engine("hear.0").attempt, story.engine("apart").attempt) == (before, 2, 1)
    assert story.finish_all().status.stages["hear"].rerun == [LOGIN_LOST]


def test_news_of_topics_that_were_given_up_changes_nothing():
    story = Story(QUEUE_GROUP)
    lost = lose_all(story)
    obey(story)
    story.observe(QueuesLost(lost))
    assert not story.stopped


def test_a_cancelled_block_stays_so():
    story = Story(QUEUE_GROUP)
    story.observe(Cancel())
    lose_all(story)
    obey(story)
    assert (story.status.phase, story.running) == ("Cancelled", {})


def test_a_batch_subscriber_of_a_lost_global_queue_fails_and_a_real_time_one_goes_on():
    batch, live = Story(GLOBAL), Story(GLOBAL, type="realtime")
    for story in batch, live:
        lose_all(story)
        obey(story)
    assert batch.told("hear")[:2] == ("Failed", "QueuesLost")
    assert "global queue 'g', which cannot be made again" in batch.status.message
    assert {name: (each.interruptions, each.rerun) for name, each in live.status.stages.items()} == {
        "talk": (1, [QUEUES_LOST]),
        "hear": (1, [QUEUES_LOST]),
    }


def test_a_flow_restarts_to_find_out_if_it_can_do_without_its_journal():
    story = Story("stages: [{name: flow, engine: {kind: stream}, outputs: {x: {keep: true}}}]")
    lose_all(story)
    obey(story)
    assert story.finish_all().status.stages["flow"].rerun == [QUEUES_LOST]


def test_a_new_controller_ends_the_stream_of_a_command_that_has_succeeded():
    story = Story("queues: {q: {}}\nstages: [{name: a, command: [x], publishes: [q]}, {name: b, subscribes: [q]}]")
    story.finish("a")
    effects = recover([[snapshot(story.state, story.now)]], story.now).effects
    assert [each.streams for each in effects if isinstance(each, EndStreams)] == [("a",)]


@pytest.mark.parametrize("seed", range(100))
def test_a_block_succeeds_only_if_all_its_members_finished_on_one_topic_that_was_not_yet_lost(seed):
    chance, story, lost, finished_on = random.Random(seed), Story(QUEUE_GROUP), set(), {}
    for step in range(200):
        if not story.running:
            break
        name, roll = chance.choice(sorted(story.running)), chance.random()
        if step < 20 and roll < 0.15:
            lost |= lose_all(story)
        elif step < 20 and roll < 0.25:
            story.observe(QueuesLost(login=True))
        else:
            if name in MEMBERS:
                topic = story.engine(name).queues["q"].topic
                finished_on[name] = None if topic in lost else topic
            story.finish(name)
    if story.status.phase == "Succeeded":
        assert len(set(finished_on.values())) == 1
        assert all(finished_on.values())
    else:
        assert story.told()[:2] == ("Failed", "QueuesLost")
