"""Many blocks on simulated nodes, under the real core and scheduler, by a simulated clock."""

import heapq
import itertools
from collections import Counter, deque

from skerry_model.events import Begun, Exit, Freed, Submission
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.controller.scheduling.history import History, remember
from skerry_operator.core import effects
from skerry_operator.core.decider import decide, recover
from skerry_operator.core.observations import EngineExited, EngineStarted, TimerFired
from skerry_operator.core.summary import summarise
from skerry_operator.scheduler.machines import Machine
from skerry_operator.scheduler.scheduler import Scheduler

GIB = 2**30
STOPPING = 2  # seconds that an engine takes to obey


def nodes(count, cpus=4, **more):
    capacity = Counter(cpu=cpus * 1000, memory=cpus * 4 * GIB, pods=110) + Counter(more)
    return [Machine(f"node-{number}", capacity) for number in range(count)]


def stage(name, seconds=10, cpu=1, *, writes=None, reads=(), pods=1, **fields):
    """A stage that runs that long, writes that many bytes to its output `data`, and reads that of other stages."""
    inputs = {f"in{n}": {"from": f"{each}.data"} if isinstance(each, str) else each for n, each in enumerate(reads)}
    return {
        "name": name,
        "python": "programs:run",
        "with": {"seconds": seconds, "bytes": writes or 0},
        "resources": ({"cpu": cpu} if cpu else {}) | fields.pop("resources", {}),
        "inputs": inputs,
        "outputs": {} if writes is None else {"data": {}},
        **({"engine": {"kind": "mpi", "ranks": pods}} if pods > 1 else {}),
        **fields,
    }


class Block:
    def __init__(self, world, name, spec, history, storage):
        self.world, self.name, self.inbox = world, name, deque()
        submission = Submission(name=name, uid=name, run=1, spec=spec, products="products", storage=storage)
        self.context = recover([[Begun(submission=submission)]], world.now)
        self.state = self.context.state
        given = self.state.plan.spec
        realtime = given.type == "realtime"
        self.account = world.account_type(
            world.scheduler,
            self.observe,
            given.priority,
            given.max_parallel,
            realtime=realtime,
            state=self.state,
            history=history,
        )
        self.running, self.launches, self.stopped = {}, [], []
        self.starts, self.machines, self.stored = {}, {}, {}

    def observe(self, observation):
        self.inbox.append(observation)
        self.world.wakeup[self] = None

    @property
    def status(self):
        return summarise(self.state, self.account.explain, self.context.live)

    @property
    def ended_at(self):
        assert self.state.root.phase == "Succeeded", self.status
        return self.state.root.ended_at

    def history(self):
        return remember(self.state, History())

    def round(self):
        context, scheduler = self.context, self.world.scheduler
        while self.inbox or context.effects:
            while self.inbox:
                decide(context, self.inbox.popleft(), self.world.now)
            for event in context.events:
                for node in self.state.instances[event.instance].walk() if isinstance(event, Freed) else ():
                    self.world.stored -= self.stored.pop(node.id, 0) if node.step.stage == event.stage else 0
            asked, context.effects, context.events = context.effects, [], []
            for effect in asked:
                if isinstance(effect, effects.Admission):
                    self.account.take(effect)
                else:
                    self._act(effect)
            scheduler.schedule()

    def end(self, instance, cause=None):
        launch = self.running.pop(instance)
        engine, world = launch.engine, self.world
        size = 0 if cause else engine.arguments["bytes"]
        self.stored[instance] = size
        world.stored += size
        world.peak = max(world.peak, world.stored)
        exit = Exit(cause=cause, sizes=dict.fromkeys(engine.outputs, size), machine=launch.machines[0])
        self.observe(EngineExited(instance, engine.name, exit))

    def _act(self, effect):
        world = self.world
        if isinstance(effect, effects.Launch):
            engine = effect.engine
            self.running[engine.instance] = effect
            self.launches.append(engine.instance)
            self.starts[engine.instance], self.machines[engine.instance] = world.now, effect.machines
            seconds = world.duration(engine)
            self._read_inputs(effect)
            self.observe(EngineStarted(engine.instance, engine.name))
            self._end_in(seconds, effect)
        elif isinstance(effect, effects.Stop):
            launch = next(each for each in self.running.values() if each.engine.name == effect.engine)
            self.stopped.append(launch.engine.instance)
            self._end_in(STOPPING, launch, "Error")
        elif isinstance(effect, effects.Wake):
            world.after(effect.at - world.now, lambda: self.observe(TimerFired(effect.instance)))

    def _end_in(self, seconds, launch, cause=None):
        instance = launch.engine.instance
        self.world.after(seconds, lambda: self.running.get(instance) is launch and self.end(instance, cause))

    def _read_inputs(self, launch):
        """Counts the bytes that cross between nodes.

        An engine's first pod reads and writes for it. Instances that select from one output share it equally.
        """
        task = self.state.instances[launch.engine.instance]
        for source in task.work.inputs.values():
            readers = max(len(each.children) for each in task.ancestors() if each.step.kind != "loop")
            for maker in self.state.instances[source.instance].walk():
                if maker.step.stage == source.stage and maker.machine:
                    crosses = maker.machine != launch.machines[0]
                    self.world.moved += crosses * maker.sizes[source.output] / (readers if source.select else 1)


class World:
    def __init__(self, machines, policy=None, *, scheduler=None, account_type=Account, buffer=None, duration=None):
        self.now, self.wakeup, self._agenda, self._order = 0.0, {}, [], itertools.count()
        self.account_type = account_type
        self.moved = self.stored = self.peak = 0
        self.duration = duration or (lambda engine: engine.arguments["seconds"])
        gauge = (lambda: (buffer, buffer - self.stored)) if buffer else None
        self.scheduler = scheduler or Scheduler(machines, policy, clock=lambda: self.now, alarm=self.after, gauge=gauge)

    def after(self, seconds, call):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), call))

    def add(self, name, *stages, history=None, storage=None, **spec):
        block = Block(self, name, {"stages": list(stages), **spec}, history, storage)
        self.wakeup[block] = None
        return block

    def submit(self, *arguments, **options):
        block = self.add(*arguments, **options)
        self.run(0)
        return block

    def run(self, seconds=10**6):
        """Until that much time has passed, or nothing more will happen."""
        end = self.now + seconds
        while True:
            while self.wakeup:
                block = next(iter(self.wakeup))
                block.round()
                del self.wakeup[block]
            self.now = min(self._agenda[0][0], end) if self._agenda else end
            if not self._agenda or self._agenda[0][0] > end:
                return
            heapq.heappop(self._agenda)[2]()
