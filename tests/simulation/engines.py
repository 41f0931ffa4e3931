"""What runs outside the controller, and outlives it: engines, their islands and their queues."""

import copy
from collections import defaultdict
from dataclasses import dataclass, field

from skerry_model.events import Exit
from skerry_operator.core.effects import Launch
from skerry_operator.core.work import DELIVER, FETCH
from tests.simulation.programs import FAILS, digest, folder, result_of


@dataclass
class Topic:
    messages: list = field(default_factory=list)
    ended: set = field(default_factory=set)


@dataclass
class Engine:
    launch: Launch
    island: dict
    mounts: dict
    saw: dict
    running: bool = False
    stopped: bool = False
    hung: bool = False
    heard: list = field(default_factory=list)
    exit: Exit | None = None

    def __post_init__(self):
        self.config = self.launch.engine
        self.is_hook = self.config.command in (["beforeRestart"], ["afterRestart"])
        self.fails = self.config.arguments.get("fails")


class Engines:
    def __init__(self, folders):
        self.folders = folders
        self.all = {}
        self.live = {}
        self.topics = defaultdict(Topic)

    def launch(self, launch):
        config, name = launch.island, launch.engine.name
        assert name not in self.all, f"{launch.engine.instance} was launched twice as {name}"
        assert not launch.fresh_island or self.folders.get(config.path) is None, f"{config.path} is used again"
        mounts, fault = {}, None
        for key, path in config.inputs.items():
            found = self.folders.get(path)
            assert found is not None, f"{launch.engine.instance} was given {path}, which does not exist"
            found = found.get(config.selects[key]) if key in config.selects else found
            if found is not None:
                mounts[key] = found
            elif key not in config.optional:
                fault = Exit(cause="CannotStart", message=f"its input {key!r} has no such subfolder")
        assert "half" not in str(mounts), f"{launch.engine.instance} sees half an output: {mounts}"
        for output in config.outputs:
            self.folders.make(f"{config.path}/out/{output}")
        saw = {"with": launch.engine.arguments, "in": copy.deepcopy(mounts)}
        engine = self.all[name] = self.live[name] = Engine(launch, self.folders.make(config.path), mounts, saw)
        if fault:
            self.end(engine, fault)

    def start(self, engine):
        engine.running = True
        if engine.is_hook:
            return
        for output in engine.island.get("out", {}).values():
            output["half"] = {}
        config = engine.config
        for link in config.queues.values():
            if link.publishes:
                self.topics[link.topic].messages.append((config.instance, config.attempt))
                if not engine.fails:
                    self.topics[link.topic].ended |= {config.stream(rank) for rank in range(config.ranks)}

    def can_finish(self, engine):
        if engine.stopped or engine.fails:
            return True
        links = [link for link in engine.config.queues.values() if link.subscribes]
        return not engine.hung and all(len(self.topics[link.topic].ended) >= link.streams for link in links)

    def finish(self, engine):
        config = engine.config
        if engine.is_hook or engine.stopped:  # a program may well exit 0 when it is told to stop
            return self.end(engine, Exit(code=0))
        if engine.fails:
            return self.end(engine, Exit(cause="Error", code=FAILS, message=f"exit code {FAILS}"))
        assert engine.mounts == engine.saw["in"], f"the inputs of {config.instance} changed while it ran"
        for link in config.queues.values():
            if link.subscribes:
                engine.heard = list(self.topics[link.topic].messages)
                assert len(dict(engine.heard)) == len(engine.heard), f"a message came twice: {engine.heard}"
        result = result_of(config.stage.rpartition(".")[2], engine.saw)
        if config.python == FETCH:
            result = {"tag": digest(config.arguments["url"])}
        elif config.python == DELIVER:
            self.folders.make(engine.launch.island.writable["destination"])["data"] = engine.saw["in"]["product"]
        for output in engine.island.get("out", {}).values():
            output.clear()
            output |= folder(result["tag"])
        return self.end(engine, Exit(code=0, result=result))

    def end(self, engine, exit):
        engine.exit = exit
        del self.live[engine.config.name]

    def accept(self, island):
        """A `resume` rule takes what there is for whole."""
        for output in (self.folders.get(f"{island}/out") or {}).values():
            output.pop("half", None)

    def lose(self, engine):
        """Its instance is cut off, and it goes on writing."""
        for output in engine.island.get("out", {}).values():
            output["half, by a lost attempt"] = {}
        self.end(engine, Exit(cause="Lost", message="its node was lost", machine=engine.launch.machines[0]))
