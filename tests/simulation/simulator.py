"""Drives the real core and scheduler as the operator's shell does, in a world that a seed disturbs."""

import random
from collections import Counter, deque
from dataclasses import dataclass

from skerry_buffer.layout import IslandId
from skerry_buffer.operations import FileOperation
from skerry_model.engine import Demand, EngineConfig
from skerry_model.events import Begun, Exit, Submission
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.core import effects
from skerry_operator.core.decider import decide, recover
from skerry_operator.core.observations import Cancel, EngineExited, EngineStarted, Preempted, TimerFired
from skerry_operator.core.snapshot import snapshot
from skerry_operator.core.summary import summarise
from skerry_operator.scheduler.machines import Machine
from skerry_operator.scheduler.scheduler import Scheduler
from tests.simulation import safety
from tests.simulation.engines import Engines
from tests.simulation.storage import Folders, Journal, read

_LONGEST = 50_000  # steps
_GREEDY = EngineConfig(name="", block="other", stage="a", instance="a", attempt=1, demand=Demand(millicpus=10**6))


class Crash(Exception):
    pass


@dataclass
class Weather:
    faults: int = 0
    """How many. Ten or fewer stay within the budget for lost attempts, so they must not change the result."""
    wild: bool = False
    """Programs and hooks also fail for good, and the block may be cancelled."""
    crash_at: int | None = None
    """The one opportunity at which the operator crashes."""


def take_in(world):
    """Decides on all that was observed, granting resources on the way. Returns the effects that wait for the commit."""
    context, pending = world.context, []
    while world.inbox or context.effects:
        while world.inbox:
            decide(context, world.inbox.popleft(), world.now)
        asked, context.effects = context.effects, []
        for effect in asked:
            if isinstance(effect, effects.Admission):
                world.account.take(effect)
            else:
                pending.append(effect)
        world.scheduler.schedule()
    return pending


class Simulator:
    def __init__(self, spec, seed, weather, *, after=None, kept=None):
        self.random, self.weather, self.faults = random.Random(seed), weather, weather.faults
        self.folders = after.folders if after else Folders()
        self.engines = Engines(self.folders)
        run = after.state.submission.run + 1 if after else 1
        submission = Submission(name="drawn", uid="uid", run=run, spec=spec, products=f"products/{run}")
        self.journal = Journal(Begun(submission=submission, kept=kept or {}))
        cpu = 40_000 if spec.get("queues") and not weather.wild else self.random.choice([1000, 2000, 8000])
        self.machines = [Machine(name, Counter(cpu=cpu, memory=2**40, pods=500)) for name in ("north", "south")]
        self.now, self.opportunities, self.cancelled = 1000.0, 0, False
        self.happened, self.catalogue, self.cleared = Counter(), set(), set()

    def run(self):
        self.context, self.recovering = None, False
        for _ in range(_LONGEST):
            try:
                if self.context is None:
                    self.take_over()
                    self.recovering = False
                elif self.state.root.ended:
                    safety.check_end(self)
                    return self
                else:
                    self.step()
            except Crash:
                self.context, self.recovering = None, True
        raise AssertionError("the block never ends")

    def strikes(self, fault, chance):
        if self.faults and self.random.random() < chance:
            self.faults -= 1
            self.happened[fault] += 1
            return True
        return False

    # The operator

    def may_crash(self, moment):
        self.opportunities += 1
        chance = 0.25 if self.recovering else 0.015  # what killed it once is likely to again
        if self.opportunities == self.weather.crash_at or self.strikes(f"crash {moment}", chance):
            raise Crash

    def take_over(self):
        """All that the operator had been told and had not committed is lost."""
        self.inbox, self.reports, self.timers = deque(), [], []
        self.context = recover(read(self.journal.epoch), self.now)
        self.state = self.context.state
        self.scheduler = Scheduler(self.machines)
        self.account = Account(self.scheduler, self.inbox.append, max_engines=self.state.plan.spec.max_parallel)
        self.neighbours = []
        self.inbox.extend([Cancel()] * self.cancelled)
        self.carry_out(self.context.unfinished)
        self.round()

    def round(self):
        pending = take_in(self)
        decided, self.context.events = self.context.events, []
        self.commit(decided)
        self.carry_out(pending)
        safety.check_round(self)
        can_archive = any(
            instance.iterations and len(instance.children) > 2 for instance in self.state.instances.values()
        )
        if self.weather.faults and not self.state.root.ended and self.random.random() < (0.5 if can_archive else 0.05):
            self.happened["snapshot"] += 1
            self.journal.start(snapshot(self.state, self.now))
            self.happened["archiving"] += bool(self.state.archived)
            safety.check_snapshot(self)
            summarise(self.state).model_dump_json()

    def commit(self, decided):
        if not decided:
            return
        self.may_crash("before commit")
        number = len(self.journal.epoch)
        self.journal.put(number, decided)
        if self.strikes("write lands but times out", 0.01):
            self.journal.put(number, decided)
        for task in (self.state.instances[each.instance] for each in decided if each.event == "Resumed"):
            self.engines.accept(IslandId(self.state.names, task.id, task.attempt).path)
        self.may_crash("after commit")

    def carry_out(self, pending):
        for operation in pending:
            if isinstance(operation, FileOperation):
                self.folders.do(operation)
                self.may_crash("in file operations")
        for effect in pending:
            if isinstance(effect, effects.Launch | effects.Stop | effects.EndStreams):
                self.may_crash("before acting")
            self.act(effect)

    def act(self, effect):
        match effect:
            case effects.Launch():
                self.follow(effect)
            case effects.Stop() if effect.engine in self.engines.all:
                self.engines.all[effect.engine].stopped = True
            case effects.Clear():
                self.cleared.add(effect.engine)
            case effects.Wake():
                self.timers.append(effect)
            case effects.Catalogue():
                assert self.folders.get(f"{effect.product.path}/data") is not None, (
                    "a product is listed before it is there"
                )
                self.catalogue.add(effect.product.name)
            case effects.EndStreams():
                self.engines.topics[effect.link.topic].ended |= set(effect.streams)
            case effects.DropTopics():
                for topic in [each for each in self.engines.topics if each.startswith(effect.prefix)]:
                    del self.engines.topics[topic]

    def follow(self, launch):
        if not launch.adopt:
            self.engines.launch(launch)
        if engine := self.engines.all.get(launch.engine.name):
            self.report(engine)
        else:
            lost = Exit(cause="Lost", message="it was recorded, and never started")
            self.reports.append(EngineExited(launch.engine.instance, launch.engine.name, lost))

    def report(self, engine):
        instance, name = engine.config.instance, engine.config.name
        if engine.exit:
            self.reports.append(EngineExited(instance, name, engine.exit))
        elif engine.running:
            self.reports.append(EngineStarted(instance, name))

    # The world

    def step(self):
        self.now += 0.001
        engines = self.engines
        ready = [each for each in engines.live.values() if not each.running or engines.can_finish(each)]
        soon = [each for each in self.timers if each.at < self.now + 100]
        choices = [*ready, *self.reports, *soon, *self.neighbours]
        if not choices and not self.inbox:
            choices = sorted(self.timers, key=lambda each: each.at)[:1]
        assert choices or self.inbox, f"the block is stuck: {[n for n in self.state.instances.values() if not n.ended]}"
        if choices:
            self.happen(self.random.choice(choices))
        self.disturb()
        if self.inbox and self.random.random() < 0.7:  # otherwise observations pile up, and share a commit
            self.round()

    def happen(self, chosen):
        if isinstance(chosen, effects.Wake):
            self.timers.remove(chosen)
            self.now = max(self.now, chosen.at)
            self.inbox.append(TimerFired(chosen.instance))
        elif isinstance(chosen, Account):  # it is admitted between rounds, behind what is already in the inbox
            self.neighbours.remove(chosen)
            chosen.leave()
        elif isinstance(chosen, EngineStarted | EngineExited):
            self.inbox.append(chosen)
            if not (self.weather.faults and self.random.random() < 0.1):  # otherwise it comes again, later
                self.reports.remove(chosen)
        else:
            (self.engines.finish if chosen.running else self.engines.start)(chosen)
            self.report(chosen)

    def disturb(self):
        if self.weather.faults and self.random.random() < 0.05:
            self.happened["another block takes the capacity"] += 1
            self.neighbours.append(Account(self.scheduler, lambda _: None))
            self.neighbours[-1].take(effects.Occupy(_GREEDY, [each.name for each in self.machines]))
        if self.weather.wild and self.strikes("cancel", 0.002):
            self.cancelled = True
            self.inbox.append(Cancel())
        if not self.faults or not self.engines.live:
            return
        engine = self.random.choice(list(self.engines.live.values()))
        is_users = engine.config.python == "programs:run"
        odds = 5 if engine.config.queues else 1  # few workflows get this far, and there is much to go wrong
        if self.strikes("lost", 0.03 * odds):
            self.engines.lose(engine)
        elif self.strikes("preempted", 0.015 * odds):
            self.inbox.append(Preempted(engine.config.instance, "real-time work needs its resources"))
        elif is_users and self.strikes("out of memory", 0.015):
            self.engines.end(engine, Exit(cause="OutOfMemory", code=137, message="it ran out of memory"))
        elif is_users and self.strikes("hangs", 0.015 * odds):
            engine.hung = True
        elif self.weather.wild and self.strikes("fails", 0.04 * odds):
            cause = "Error" if engine.running else "CannotStart"
            self.engines.end(engine, Exit(cause=cause, message="it broke", passing=self.random.random() < 0.5))
        if engine.exit:
            self.report(engine)
