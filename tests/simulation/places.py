"""The interpreter's tree, and what one instance of it sees of another."""

import re
from functools import cached_property

from tests.simulation.programs import digest, folder, result_of


class Fields(dict):
    __getattr__ = dict.__getitem__


def with_fields(value):
    if isinstance(value, dict):
        return Fields({key: with_fields(each) for key, each in value.items()})
    return [with_fields(each) for each in value] if isinstance(value, list) else value


def calculate(source, names):
    """The drawn expressions are those that mean the same in Python."""
    names = with_fields(names | {"null": None, "true": True, "false": False})
    return eval(source.replace("||", " or ").strip(), {"range": lambda n: list(range(n)), **names})


def as_folder(value):
    """The output that goes with a result, or with a list of them."""
    if isinstance(value, list):
        return {str(index): as_folder(each) for index, each in enumerate(value) if each is not None}
    return value and folder(value["tag"])


class Place:
    """One layer of a stage, at one place."""

    def __init__(self, run, stage, parent, place=(), variables=None, layer=0):
        self.run, self.stage, self.parent, self.place, self.layer = run, stage, parent, place, layer
        self.variables = (parent.variables if parent else {}) | (variables or {})
        layers = [kind for kind, field in (("fan", "forEach"), ("loop", "loop")) if field in stage]
        self.name, self.kind = stage["name"], [*layers, "group" if "stages" in stage else "task"][layer]
        self.lineage = [*(parent.lineage if parent else []), self]
        self.passes = []
        self.unanswerable = False
        """It failed in a way that no `stop` rule answers, as by an expression."""
        run.instances.append(self)

    def __repr__(self):
        return ".".join([self.name, *map(str, self.place)])

    def inner(self, number, variables):
        return type(self)(self.run, self.stage, self, (*self.place, number), variables, self.layer + 1)

    @cached_property
    def members(self):
        return {each["name"]: type(self)(self.run, each, self, self.place) for each in self.stage["stages"]}

    @cached_property
    def instances(self):
        items = [] if self.barred else self.stage["forEach"]
        items = self.evaluate(items) if isinstance(items, str) else items
        alias = self.stage.get("as", "item")
        return [self.inner(index, {"index": index, "item": item, alias: item}) for index, item in enumerate(items)]

    # Finding other stages

    def group_with(self, *names):
        """The innermost group that holds this instance and those stages."""
        groups = [each for each in self.lineage if each.kind == "group" and (each is not self or self.testing)]
        return [each for each in groups if all(each.name in ("", *self.run.routes[name][:-1]) for name in names)][-1]

    testing = False
    """Set while a loop's test looks at this iteration from inside."""

    def route_to(self, name):
        route = self.run.routes[name]
        return route[route.index(self.name) + 1 :] if self.name else route

    def find(self, name, previous=False):
        """The instance that is awaited for a stage, and the names that lead on from it."""
        instance = self.group_with(name) if self.parent else self
        rest = instance.route_to(name)
        if previous and (instance := instance.an_iteration_before()) is None:
            return None, ()
        while rest and instance.kind == "group":
            if previous and instance.phase != "Succeeded":
                return None, ()
            instance, rest = instance.members[rest[0]], rest[1:]
        return instance, rest

    def iteration(self):
        return next(each for each in reversed(self.lineage) if each.parent.kind == "loop")

    def an_iteration_before(self):
        now = self.iteration()
        instance = now.parent.passes[now.place[-1] - 1] if now.place[-1] else None
        for twin in self.lineage[len(now.lineage) :]:
            if instance is None or instance.phase != "Succeeded":
                return None
            if instance.kind == "group":
                instance = instance.members[twin.name]
            else:
                instance = dict(enumerate(instance.instances)).get(twin.place[-1])
        return instance

    def through(self, rest):
        """Goes on through groups and loops that succeeded, as far as the stage or a forEach."""
        if rest and self.kind == "group" and self.phase == "Succeeded":
            return self.members[rest[0]].through(rest[1:])
        if rest and self.kind == "loop" and self.phase == "Succeeded" and self.passes:
            return self.passes[-1].through(rest)
        return self, rest

    def seen(self, rest):
        """The phase and result, from outside this instance, of the stage that the names lead to."""
        instance, rest = self.through(rest)
        if instance.phase != "Succeeded":
            return instance.phase, None
        if instance.kind == "fan":
            parts = [each.seen(rest) for each in instance.instances]
            phases = [phase for phase, _ in parts] or ["Succeeded"]
            best = min(phases, key=["Succeeded", "Failed", "Dropped", "Cancelled", "Skipped"].index)
            return best, [value for _, value in parts] if best == "Succeeded" else None
        return "Skipped" if rest else "Succeeded", result_of(
            instance.name, instance.saw
        ) if instance.kind == "task" else None

    def in_time(self, awaited):
        """A join that needs only some of its links may have fired before this one held."""
        return self.stage.get("join", "all") in ("all", "active") or self.run.witness.ended_before(awaited, self)

    def source(self, origin):
        """How an input stands (held, unmet, out of range), and its folder if there is one."""
        select = str(self.value(origin["select"])) if "select" in origin else None
        if "url" in origin:
            tree = folder(digest(origin["url"])) if origin["url"] else None
        else:
            awaited, rest = self.find(origin["from"].split(".")[0], origin.get("previous"))
            if awaited is None:
                return "unmet", None
            instance, rest = awaited.through(rest)
            if select is not None and instance.kind == "fan" and not instance.barred:
                if int(select) >= len(instance.instances):
                    late = not self.in_time(awaited) and (instance is not awaited or self.run.witness.has_begun(self))
                    return "unmet" if origin.get("optional") or late else "out of range", None
                chosen = instance.instances[int(select)]
                awaited, instance, select = chosen if instance is awaited else awaited, chosen, None
            phase, value = instance.seen(rest)
            if phase != "Succeeded" or not self.in_time(awaited):
                return "unmet", None
            tree = as_folder(value)
        return "held", tree.get(select) if tree is not None and select is not None else tree

    # Expressions

    def evaluate(self, source, **variables):
        stages = {}
        for name, field in re.findall(r"stages\.(\w+)\.(\w+)", source):
            instance, rest = self.find(name, field == "previous")
            phase, value = (
                instance.seen(rest) if instance and (self.testing or self.in_time(instance)) else (None, None)
            )
            stages.setdefault(name, {})[field] = phase if field == "phase" else value
        return calculate(source, {"parameters": self.run.parameters, "stages": stages} | self.variables | variables)

    def value(self, value):
        return self.evaluate(value[3:-2]) if isinstance(value, str) and value.startswith("${{") else value
