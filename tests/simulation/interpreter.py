"""What a workflow means, worked out by recursion on its spec. It shares no code with the model or the core.

It has no clock. Where the order of events decides, it asks a witness, the run under test, and checks that the answer
was allowed: which links held when a `join` fired, and what was cancelled by a failure.
"""

import json
import re
from functools import cached_property

from tests.simulation.places import Place, calculate


def expanded(stage, templates):
    if "use" in stage:
        text = json.dumps(templates[stage["use"]])
        for name, value in stage.get("with", {}).items():
            text = text.replace(f"parameters.{name}", f"({value[3:-2]})")
        stage = {key: value for key, value in stage.items() if key not in ("use", "with")} | json.loads(text)
    return stage | ({"stages": [expanded(each, templates) for each in stage["stages"]]} if "stages" in stage else {})


def routes(stage, above=()):
    """The names that lead to each stage."""
    for each in stage.get("stages", []):
        yield each, (*above, each["name"])
        yield from routes(each, (*above, each["name"]))


class Instance(Place):
    """Whether it runs, what it sees, and how it ends."""

    # Firing

    def origins(self):
        for name, origin in self.stage.get("inputs", {}).items():
            if origin.get("previous") and not self.group_with(origin["from"].split(".")[0]).iteration().place[-1]:
                if "initial" not in origin:
                    continue
                origin = origin["initial"] | {"optional": origin.get("optional")}
            yield name, origin

    def links(self):
        """For each link: its stage, whether it holds, and whether it is optional."""
        own = json.dumps({key: value for key, value in self.stage.items() if key not in ("stages", "loop")})
        reads = [{"stage": name, "outcome": "Succeeded"} for name in re.findall(r"stages\.(\w+)\.result", own)]
        for after in self.stage.get("after", []) + reads:
            instance, rest = self.find(after["stage"])
            wanted = ("Succeeded", "Failed", "Dropped") if after["outcome"] == "Any" else (after["outcome"],)
            yield after["stage"], instance.seen(rest)[0] in wanted and self.in_time(instance), False
        for _, origin in self.origins():
            if "from" in origin:
                left_to_instances = self.kind == "fan" and "select" in origin
                holds = left_to_instances or self.source(origin)[0] != "unmet"
                yield origin["from"].split(".")[0], holds, origin.get("optional")

    def joins(self):
        join, votes = self.stage.get("join", "all"), {}
        for stage, holds, optional in self.links():
            if join != "all" or not optional:
                votes[stage] = votes.get(stage, True) and holds
        needed = {"all": len(votes), "active": 1, "any": 1}.get(join, join)
        return sum(votes.values()) >= min(needed, len(votes))

    @cached_property
    def barred(self):
        """The phase of an instance that never begins."""
        if self.parent is None:
            return None
        if self.parent.barred:
            return self.parent.barred
        if self.run.witness.phase(self) == "Cancelled" and not self.run.witness.has_begun(self):
            return "Cancelled"
        if self.parent.kind == "loop":
            return None
        if not self.joins():
            return "Skipped"
        if when := self.stage.get("when"):
            own = re.search(rf"\b(item|index|{self.stage.get('as', 'item')})\b", when) and "forEach" in self.stage
            if self.layer == bool(own) and not self.evaluate(when):
                return "Skipped"
        return None

    # Ending

    @cached_property
    def phase(self):
        phase = self.barred or getattr(self, f"end_of_{self.kind}")()
        if phase != "Failed" or self.parent is None or self.parent.kind == "loop" or self.kind == "fan":
            return phase
        answering = reversed(self.lineage) if self.kind == "task" else [self]
        rules = [rule for each in answering for rule in each.stage.get("supervision", {}).get("rules", [])]
        stops = [rule["action"] for rule in rules[:1]] == ["stop"] and not self.unanswerable
        return "Dropped" if stops or "minSucceeded" in self.stage else "Failed"

    @cached_property
    def saw(self):
        """A task's arguments and input folders. None if an input that it needs does not exist."""
        inputs = {}
        for name, origin in self.origins():
            standing, tree = self.source(origin)
            if tree is not None:
                inputs[name] = tree
            elif standing != "unmet" and not origin.get("optional"):
                return None
        return {"with": {name: self.value(value) for name, value in self.stage["with"].items()}, "in": inputs}

    def toward(self, rest):
        """The tasks of the stage that the names lead to, or what stands in their place."""
        if self.barred or self.kind == "task":
            return [self]
        if self.kind == "fan":
            return [task for each in self.instances for task in each.toward(rest)]
        return self.members[rest[0]].toward(rest[1:])

    def queue_is_broken(self):
        joined = {name: each for name, each in self.run.stages.items() if {"publishes", "subscribes"} & each.keys()}
        if self.name not in joined:
            return False
        home, phase = self.group_with(*joined), self.run.witness.phase
        return any(
            phase(task) in ("Failed", "Cancelled")
            and not any(phase(each) == "Dropped" for each in task.lineage[len(home.lineage) :])
            for name, stage in joined.items()
            if "publishes" in stage
            for task in home.toward(home.route_to(name))
        )

    def end_of_task(self):
        said = self.run.witness.phase(self)
        if said == "Cancelled":
            return said
        self.unanswerable = any(self.source(origin)[0] == "out of range" for _, origin in self.origins())
        self.unanswerable |= self.run.witness.was_denied_restart(self)
        fails = self.unanswerable or self.saw is None or self.saw["with"].get("fails")
        if self.queue_is_broken() and not self.unanswerable and (said == "Skipped" or not fails):
            return "Skipped"
        return "Failed" if fails else "Succeeded"

    def overall(self, parts):
        failed = [each for each in parts if each.phase == "Failed" and (each.layer or each.name not in self.run.caught)]
        self.unanswerable = any(each.unanswerable for each in failed)
        return "Failed" if failed else "Cancelled" if any(each.phase == "Cancelled" for each in parts) else "Succeeded"

    def end_of_group(self):
        return self.overall(self.members.values())

    def end_of_fan(self):
        phase, phases = self.overall(self.instances), [each.phase for each in self.instances]
        short = sum(each.is_short() for each in self.instances)
        whole = sum(each.phase == "Succeeded" and not each.is_short() for each in self.instances)
        if phase == "Cancelled":
            hopeless = whole + phases.count("Cancelled") < self.stage.get("minSucceeded", 0)
            return "Failed" if hopeless and self.run.witness.phase(self) == "Failed" else phase
        if whole < self.stage.get("minSucceeded", 0) or (short and not whole):
            return "Failed"
        return "Skipped" if set(phases) == {"Skipped"} else phase

    def is_short(self):
        """Whether it, or something in it, was dropped. A forEach inside it answers for its own drops."""
        if self.phase == "Dropped":
            return True
        return any(each.is_short() for each in (self.members.values() if self.kind == "group" else self.passes))

    def test(self, kind):
        source, count = self.stage["loop"][kind], len(self.passes)
        if not self.passes:
            return calculate(re.sub(r"stages\.\w+\.\w+", "null", source).split("||")[0], {"iteration": 0})
        last = self.passes[-1]
        last.testing = True
        if kind == "while":  # the iteration before the coming one has just ended
            source = source.replace(".previous", ".result")
        outcome = last.evaluate(source, iteration=count - (kind == "until"))
        last.testing = False
        return outcome

    def end_of_loop(self):
        loop, witness = self.stage["loop"], self.run.witness
        while (phase := self.overall(self.passes[-1:])) == "Succeeded":
            count = len(self.passes)
            if ("while" in loop and not self.test("while")) or (count and "until" in loop and self.test("until")):
                break
            at_limit = count == loop["maxIterations"]
            if at_limit and loop.get("onLimit", "succeed") == "succeed":
                break
            if witness.phase(self) == "Cancelled" and witness.iterations(self) == count:
                return "Cancelled"
            if at_limit:
                return "Failed"
            self.passes.append(self.inner(count, {"iteration": count}))
        return phase


class Interpretation:
    def __init__(self, spec, witness):
        self.witness, self.parameters, self.instances = witness, spec["parameters"], []
        block = expanded({"name": "", "stages": spec["stages"]}, spec["templates"])
        self.stages = {stage["name"]: stage for stage, _ in routes(block)}
        self.routes = {stage["name"]: route for stage, route in routes(block)}
        self.caught = {name for stage in self.stages.values() for name in watched(stage, "Failed")}
        self.root = Instance(self, block, None)
        for instance in self.instances:  # it grows on the way
            _ = instance.phase, instance.kind == "group" and instance.members
        self.phase = "Failed" if self.uncaught() else self.root.phase
        for instance in self.instances:
            self.check_was_allowed(instance)

    def uncaught(self):
        """The failures that count, and whose catchers all did not run."""
        ran = [
            instance
            for instance in self.instances
            if not instance.layer and instance.phase not in ("Skipped", "Cancelled")
        ]
        answered = [instance.find(name)[0] for instance in ran for name in watched(instance.stage, "Failed")]
        failed = [
            instance
            for instance in ran
            if instance.phase == "Failed" and instance.name in self.caught and instance not in answered
        ]
        return [instance for instance in failed if all(each.phase == "Succeeded" for each in instance.lineage[:-1])]

    def check_was_allowed(self, instance):
        if instance.phase == "Cancelled":
            assert any(each.phase in ("Failed", "Dropped") for each in instance.lineage), (
                f"nothing cancelled {instance}"
            )
        if instance.parent and self.witness.has_begun(instance):
            for inner in reversed(instance.lineage[1:]):
                if not inner.layer and watched(inner.stage, "Any"):
                    break
                for other in self.instances:
                    if other.parent is inner.parent and other.phase == "Failed" and other.name not in self.caught:
                        assert not self.witness.ended_before(other, instance), (
                            f"{instance} began after {other} had failed"
                        )


def watched(stage, outcome):
    return [after["stage"] for after in stage.get("after", []) if after["outcome"] == outcome]
