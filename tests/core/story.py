"""A block whose engines end when, and how, a test says."""

from collections import Counter, deque

import yaml

from skerry_buffer.operations import FileOperation
from skerry_model.compiler.block import compile_block
from skerry_model.events import Begun, Exit, Submission
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.core import effects
from skerry_operator.core.decider import recover
from skerry_operator.core.observations import EngineExited, EngineStarted, TimerFired
from skerry_operator.core.summary import summarise
from skerry_operator.scheduler.machines import Machine
from skerry_operator.scheduler.scheduler import Scheduler
from tests.simulation.simulator import take_in
from tests.simulation.storage import Folders


def with_programs(stage):
    """A stage that names no program gets a function."""
    if "stages" in stage:
        return stage | {"stages": [with_programs(each) for each in stage["stages"]]}
    return stage if {"command", "use"} & stage.keys() else {"python": "programs:run"} | stage


class Story:
    def __init__(self, text, *, cpus=1000, after=None, **changes):
        self.text, spec = text, with_programs(yaml.safe_load(text)) | changes
        self.folders = after.folders if after else Folders()
        kept = self.folders.what_to_keep(after.state, compile_block("story", spec)) if after else {}
        run = spec.get("rerun", {}).get("run", 1)
        submission = Submission(name="story", uid="uid", run=run, spec=spec, products=f"products/{run}")
        self.now, self.inbox, self.timers, self.effects = 1000.0, deque(), [], []
        self.running, self.stopped = {}, set()
        """The launch of each instance that runs, and the instances that were told to stop."""
        capacity = Counter(cpu=cpus * 1000, memory=2**36, pods=10**6)
        self.scheduler = Scheduler([Machine("north", capacity), Machine("south", capacity)])
        self.account = Account(self.scheduler, self.inbox.append, max_engines=spec.get("maxParallel"))
        self.context = recover([[Begun(submission=submission, kept=kept)]], self.now)
        self.state = self.context.state
        self.observe()

    def observe(self, *observations):
        self.inbox += observations
        while self.inbox or self.context.effects:
            for effect in take_in(self):
                self.effects.append(effect)
                self._act(effect)

    def _act(self, effect):
        if isinstance(effect, FileOperation):
            self.folders.do(effect)
        elif isinstance(effect, effects.Wake):
            self.timers.append(effect)
        elif isinstance(effect, effects.Stop):
            self.stopped |= {name for name, each in self.running.items() if each.engine.name == effect.engine}
        elif isinstance(effect, effects.Launch):
            self.running[effect.engine.instance] = effect
            for output in effect.island.outputs:
                self.folders.make(f"{effect.island.path}/out/{output}")["by"] = effect.engine.instance
            for folder in effect.island.writable.values():
                self.folders.make(f"{folder}/data")
            self.inbox.append(EngineStarted(effect.engine.instance, effect.engine.name))

    def end(self, instance, exit):
        self.stopped.discard(instance)
        self.observe(EngineExited(instance, self.running.pop(instance).engine.name, exit))

    def finish(self, *instances, result=None):
        for instance in instances:
            self.end(instance, Exit(code=0, result=result))

    def fail(self, instance, cause="Error", code=1, **details):
        self.end(instance, Exit(cause=cause, code=code, **{"message": f"exit code {code}"} | details))

    def finish_all(self):
        while self.running:
            self.finish(next(iter(self.running)))
        return self

    def wait(self, seconds):
        self.now += seconds
        due = [each for each in self.timers if each.at <= self.now]
        self.timers = [each for each in self.timers if each.at > self.now]
        self.observe(*(TimerFired(each.instance) for each in due))

    def rerun(self, text=None, parameters=None, **options):
        changes = {"rerun": {"run": self.state.submission.run + 1, **options}}
        return Story(text or self.text, after=self, **changes | ({"parameters": parameters} if parameters else {}))

    def engine(self, instance):
        return self.running[instance].engine

    def inputs(self, instance):
        return {name: self.folders.get(path) for name, path in self.running[instance].island.inputs.items()}

    def seen(self, kind):
        return [each for each in self.effects if isinstance(each, kind)]

    @property
    def launched(self):
        return [each.engine.instance for each in self.seen(effects.Launch)]

    @property
    def status(self):
        return summarise(self.state, self.account.explain, self.context.live)

    @property
    def phases(self):
        status = self.status
        return status.phase, {name: each.phase for name, each in status.stages.items()}

    def told(self, stage=None):
        status = self.status.stages[stage] if stage else self.status
        return status.phase, status.reason, status.message
