"""Draws workflows at random from all the features of the language."""

import copy
import random
from dataclasses import dataclass

from skerry_model.compiler.block import check_block
from skerry_model.problems import Invalid

_FAILURES = ["Error", "CannotStart"]


@dataclass
class Drawn:
    stage: dict
    around: list[dict]
    earlier: list["Drawn"]

    @property
    def name(self):
        return self.stage["name"]

    @property
    def is_task(self):
        return "stages" not in self.stage

    def hidden_by(self, field, around):
        """Whether a forEach or a loop lies between it and a reader with these stages around it."""
        return any(field in each for each in self.around if not any(each is other for other in around))

    def gives_one_result(self, around):
        return self.is_task and "forEach" not in self.stage and not self.hidden_by("forEach", around)


def insert(expression):
    return f"${{{{ {expression} }}}}"


class Drawing:
    def __init__(self, seed, wild):
        self.random, self.wild = random.Random(seed), wild
        self.done, self.names, self.templates = [], 0, {}
        self.failing = self.random.choice([0, 0.1, 0.25])

    def maybe(self, chance):
        return self.random.random() < chance

    def some(self, choices, *counts):
        return self.random.sample(choices, min(len(choices), self.random.choice(counts)))

    def stages(self, around):
        return [self.stage(around) for _ in range(self.random.randint(1, 3) if around else self.random.randint(2, 5))]

    def stage(self, around):
        pick = self.random.choice
        self.names += 1
        stage = {"name": f"s{self.names}"}
        drawn = Drawn(stage, around, list(self.done))
        is_group = self.maybe([0.4, 0.3, 0.15, 0][len(around)])
        join = pick(["all"] * 6 + ["active", "active", "any", "any", 2])
        results = [each.name for each in drawn.earlier if each.gives_one_result(around) and join == "all"]
        if self.maybe(0.33):
            self.fan(stage, results)
        numbers = self.numbers([*around, stage])
        if self.maybe(0.18):
            tests = ["parameters.chosen", "parameters.chosen == false", *(f"{each} != 1" for each in numbers * 2)]
            tests += [f"stages.{each}.result.ok" for each in results[-2:]]
            stage["when"] = pick(tests + [f"stages.{each.name}.phase == 'Succeeded'" for each in drawn.earlier[-1:]])
        for target in self.some(drawn.earlier, 0, 0, 0, 1, 1 + (join != "all")):
            hidden = target.hidden_by("forEach", around) or target.hidden_by("loop", around)
            fails = "fails" in target.stage.get("with", {}) or not target.is_task
            outcomes = ["Succeeded", "Any", *["Failed"] * 3 * fails]
            after = {"stage": target.name, "outcome": "Succeeded" if hidden else pick(outcomes)}
            stage.setdefault("after", []).append(after)
        if self.maybe(0.25):
            self.supervise(stage, is_group)
        if is_group:
            self.group(drawn)
        else:
            self.task(drawn, numbers)
        linked = {each["stage"] for each in stage.get("after", [])}
        linked |= {each["from"].split(".")[0] for each in stage.get("inputs", {}).values() if "from" in each}
        if join != "all" and len(linked) >= (2 if join == 2 else 1):
            stage["join"] = join
        self.done.append(drawn)
        return stage

    def fan(self, stage, results):
        lists = ["range(2)", "range(3)", "range(parameters.width)", [1, 0], [2], []]
        stage["forEach"] = self.random.choice(lists + [f"range(stages.{each}.result.n)" for each in results[-2:]])
        if self.maybe(0.3):
            stage["as"] = f"of_{stage['name']}"
        if self.maybe(0.25):
            stage["maxParallel"] = self.random.randint(1, 2)
        if self.maybe(0.35):
            stage["minSucceeded"] = self.random.choice([0, 1, 1, 2])

    def numbers(self, stages):
        """The variables that can be read inside the last of these stages."""
        found = [each["as"] for each in stages if "as" in each]
        found += ["index", "item"] * any("forEach" in each for each in stages)
        return found + ["iteration"] * any("loop" in each for each in stages)

    def supervise(self, stage, is_group):
        actions = ["stop", "stop", "escalate", *["resume", "restart"] * self.wild]
        stage["supervision"] = {"rules": [{"causes": _FAILURES, "action": self.random.choice(actions)}]}
        if stage["supervision"]["rules"][0]["action"] == "resume":
            stage["supervision"]["rules"][0]["causes"] = ["Error", "Timeout"]
        if (is_group or "forEach" in stage) and self.maybe(0.3):
            stage["supervision"]["strategy"] = "allForOne"

    def group(self, drawn):
        stage, before = drawn.stage, len(self.done)
        if self.maybe(0.45):
            stage["loop"] = {"maxIterations": self.random.choice([0, 1, 2, 2, 3, 3])}
        if self.wild and self.maybe(0.2):
            stage["timeout"] = "30m"
        stage["stages"] = self.stages([*drawn.around, stage])
        if "loop" in stage:
            self.loop(drawn, [each for each in self.done[before:] if each.is_task])

    def loop(self, drawn, inside):
        pick, loop = self.random.choice, drawn.stage["loop"]
        tested = [each.name for each in inside if each.gives_one_result([*drawn.around, drawn.stage])]
        if kind := pick(["until", "while", None]):
            fields = [f"stages.{name}.{field}" for name in tested for field in ("result", "result", "previous")]
            counted = "iteration < 2" if kind == "while" else "iteration >= 1"
            loop[kind] = pick([counted, *(f"{each} == null || {each}.ok" for each in fields)])
            loop["onLimit"] = pick(["succeed", "succeed", "fail"])
        for reader in self.some(inside, 0, 1, 2):
            source = reader.stage["inputs"]["before"] = self.input(reader, pick(inside)) | {"previous": True}
            if self.maybe(0.5):
                tasks = [each for each in reader.earlier if each.is_task]
                source["initial"] = {"from": f"{pick(tasks).name}.o"} if tasks and self.maybe(0.7) else {"url": "a"}
            if self.maybe(0.4):
                reader.stage["with"]["last"] = insert(f"stages.{pick(inside).name}.previous")

    def input(self, reader, target):
        source = {"from": f"{target.name}.o"}
        if self.maybe(0.15 if target.gives_one_result(reader.around) else 0.5):
            choices = [0, 1, *map(insert, self.numbers([*reader.around, reader.stage]))]
            source["select"] = self.random.choice(choices)
        if self.maybe(0.4 if "select" in source else 0.25):
            source["optional"] = True
        return source

    def task(self, drawn, numbers):
        pick, stage = self.random.choice, drawn.stage
        stage |= {"python": "programs:run", "timeout": "1h", "inputs": {}, "outputs": {"o": {}}}
        stage["with"] = {name: insert(name) for name in numbers} | {"own": insert("parameters.width")}
        for target in self.some([each for each in drawn.earlier if each.is_task][-5:], 0, 1, 1, 2, 3):
            stage["inputs"][target.name] = self.input(drawn, target)
        for target in self.some(drawn.earlier, 0, 0, 0, 1):
            stage["with"]["read"] = insert(f"stages.{target.name}.{pick(['result', 'result', 'phase'])}")
        if self.maybe(0.1):
            stage["inputs"]["fetched"] = pick([{"url": "a"}, {"url": "b", "select": 1}, {"url": "", "optional": True}])
        tolerated = any("minSucceeded" in each or "supervision" in each for each in [*drawn.around, stage])
        if self.maybe(0.35 if tolerated and numbers else self.failing):
            tests = ["parameters.faults", *(f"parameters.faults * {each} == 1" for each in numbers * 3)]
            stage["with"]["fails"] = insert(pick(tests))
        if self.maybe(0.15):
            stage["outputs"]["o"]["product"] = True
        if self.maybe(0.1):
            stage["engine"] = {"kind": "mpi", "ranks": 2}
        if self.maybe(0.3):
            stage["resources"] = {"cpu": pick(["200m", "500m", "1"]), "memory": "1Mi"}

    def join_by_queue(self, spec):
        first, *others = self.some([each for each in self.done if each.is_task], 2, 2, 3)
        first.stage["publishes"] = ["q"]
        for each in others:
            for direction in self.random.choice([["subscribes"], ["subscribes"], ["publishes", "subscribes"]]):
                each.stage[direction] = ["q"]
        spec["queues"] = {"q": {}}
        if is_valid(spec):
            return True
        del spec["queues"]
        for each in (first, *others):
            each.stage.pop("publishes", None), each.stage.pop("subscribes", None)
        return False

    def move_to_template(self, drawn):
        stage = drawn.stage
        moved = [key for key in stage if key not in ("name", "after", "join", "when", "forEach", "as")]
        template = self.templates[f"t{stage['name']}"] = {key: stage.pop(key) for key in moved}
        stage["use"] = f"t{stage['name']}"
        if "stages" not in template:
            stage["with"] = {"given": insert(self.random.choice(["7", *self.numbers([*drawn.around, stage])]))}
            template["with"]["given"] = insert("parameters.given")

    def spec(self):
        spec = {"parameters": {"chosen": True, "width": self.random.randint(0, 3), "faults": 1}}
        spec["stages"] = self.stages([])
        transient = {"causes": ["Timeout", "OutOfMemory"], "action": "restart", "memoryFactor": 1.5}
        spec["supervision"] = {"maxRestarts": 2 if self.wild else 50, "rules": [transient]}
        for hook in self.some(["beforeRestart", "afterRestart"], 0, 0, 1, 2):
            spec["supervision"][hook] = [hook]
        joined = self.maybe(0.4) and any(self.join_by_queue(spec) for _ in range(4))
        if (self.wild or not joined) and self.maybe(0.25):
            spec["maxParallel"] = self.random.randint(1 + 2 * joined, 3)
        for drawn in self.some(self.done, 0, 0, 1):
            self.move_to_template(drawn)
        return copy.deepcopy(spec | {"templates": self.templates})


def is_valid(spec):
    try:
        check_block("drawn", spec)
    except Invalid:
        return False
    return True


def draw(seed, wild=False):
    """A valid spec. A wild one also has features whose outcome the interpreter cannot know, such as group timeouts."""
    return Drawing(seed, wild).spec()
