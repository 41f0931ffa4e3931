"""The ProcessingBlock's spec, as users write it. The CRD and docs/spec.md are generated from these models."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from skerry_model import units
from skerry_model.engine import EngineKind
from skerry_model.record import Record

API_VERSION = "skerry.dev/v1alpha1"
KIND = "ProcessingBlock"

NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_-]{0,62}$"
OBJECT_NAME_PATTERN = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$"

Cause = Literal["Error", "OutOfMemory", "Timeout", "CannotStart", "Lost", "Preempted"]
Action = Literal["resume", "restart", "stop", "escalate"]
LinkOutcome = Literal["Succeeded", "Failed", "Any"]


def _duration(text: str) -> str:
    units.seconds(text)
    return text


def _size(value: Any) -> Any:
    units.whole(value)
    return value


def _shorthand(field: str) -> BeforeValidator:
    """Accepts a plain string as shorthand for a mapping with only this field."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


def _by_name(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in value):
        by_name = {each["name"]: each for each in value}
        if len(by_name) < len(value):
            raise ValueError("two templates have the same name")
        return by_name
    return value


_BARE = BeforeValidator(lambda value: {} if value is None else value)  # a name with nothing after it
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
ObjectName = Annotated[str, Field(pattern=OBJECT_NAME_PATTERN, max_length=253)]
Duration = Annotated[str, AfterValidator(_duration)]
# A value that may contain an expression. Its type is checked after evaluation.
Computed = JsonValue


class Spec(Record):
    model_config = ConfigDict(extra="forbid", strict=True, validate_by_name=False, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        # Kubernetes drops a null field, so it must mean the same here. An unknown one is still an error.
        if not isinstance(data, dict):
            return data
        known = {field.alias for field in cls.model_fields.values()}
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Cache(Spec):
    """A Redis or Valkey server that runs for the duration of the attempt. A function uses it as `ctx.cache`."""

    inputs: list[str] = []
    """Inputs to load into the cache before the program starts. Each file is stored under the key `INPUT/PATH`."""


class Engine(Spec):
    """How a stage's program is run."""

    kind: EngineKind = "process"
    """One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`."""
    workers: Computed = None
    """For `dask`: the number of worker pods. Default 1."""
    dashboard: bool = False
    """For `dask`: serves the Dask dashboard, on loopback only, so that `skerry ui` can link to it."""
    ranks: Computed = None
    """For `mpi`: the number of ranks. Default 1."""
    ranks_per_pod: Computed = None
    """For `mpi`: the number of ranks in each pod. Default 1."""
    cache: Cache | None = None
    """Adds a pod that runs a cache."""


class Origin(Spec):
    """Where data comes from."""

    url: str | None = None
    """The path or fsspec URL of a file or folder."""
    from_: str | None = Field(None, alias="from")
    """An output as `STAGE.OUTPUT`, or another block's product as `BLOCK/STAGE.OUTPUT`."""
    select: Computed = None
    """Reads only this subfolder. If the source has a `forEach`, waits only for the instance with this index."""


class Input(Origin):
    """A read-only folder, `in/NAME`."""

    optional: bool = False
    """Runs without this input if its source was skipped or dropped, `url` is empty, or `select` finds nothing."""
    previous: bool = False
    """In a loop: reads the output of the previous iteration."""
    initial: Annotated[Origin, _shorthand("from")] | None = None
    """With `previous`: the data to read in the first iteration."""


class Output(Spec):
    """A folder, `out/NAME`, that other stages can read once the attempt has succeeded."""

    product: bool = False
    """Delivers the output to product storage, where it stays after the block is deleted."""
    copy_of: str | None = None
    """The name of an input. The output starts as a private copy of it, for programs that edit data in place."""
    keep: bool = False
    """For data that cannot be recomputed: each attempt or rerun starts with the previous attempt's files."""
    allow_empty: bool = False
    """Accepts an empty output even if the program left files elsewhere in its working folder."""
    size: Computed = None
    """The disk space to reserve, such as `20Gi`. The stage waits until the buffer has that much free."""
    storage: str | None = None
    """A name from the Helm value `storage.classes`. The output gets its own volume claim of that class and `size`."""


class After(Spec):
    """A dependency that passes no data. A plain stage name waits for that stage to succeed."""

    stage: str
    """The stage to wait for."""
    outcome: LinkOutcome = "Succeeded"
    """How that stage must end. `Failed` catches its failure. `Any` accepts success, failure or a drop."""


class Loop(Spec):
    """Repeats a group."""

    until: str | bool | None = None
    """A condition that is evaluated after each iteration. The loop ends when it is true."""
    while_: str | bool | None = Field(None, alias="while")
    """A condition that is evaluated before each iteration. The loop ends when it is false."""
    max_iterations: Computed = None
    """Without a condition, the exact number of iterations. With a condition, the maximum, by default 100."""
    on_limit: Literal["fail", "succeed"] = "fail"
    """The loop's outcome if it reaches `maxIterations` before its condition ends it."""


class Rule(Spec):
    """What to do about one kind of failure. A rule applies only if all its conditions match."""

    causes: list[Cause] = []
    """The causes to match. `Lost` and `Preempted` match only if they are listed."""
    exit_codes: list[int] = []
    """The exit codes to match."""
    exceptions: list[str] = []
    """The Python exceptions to match, by the name of their class or a base class."""
    action: Action
    """Continue with the outputs written so far, retry, drop the instance, or pass the failure to the group."""
    memory_factor: float | None = Field(None, gt=1)
    """With `restart`: multiplies the stage's memory after an `OutOfMemory` failure."""


class Supervision(Spec):
    """How failures are handled. Stages inherit settings and rules from their groups and the block."""

    strategy: Literal["oneForOne", "allForOne"] = "oneForOne"
    """`oneForOne` restarts only the failed stage. `allForOne` restarts all running stages of the group."""
    max_restarts: int = Field(3, ge=0)
    """How often each instance may restart in any period of `within`. A further failure escalates."""
    within: Duration = "10m"
    """The period over which `maxRestarts` is counted."""
    backoff: Duration = "1s"
    """The delay before a restart. It doubles with each restart, up to 10 minutes."""
    rules: list[Rule] = []
    """The first matching rule applies. A stage's own rules are checked before inherited rules."""
    before_restart: list[str] | None = Field(None, min_length=1)
    """A command to run in the failed attempt's working folder, before a restart."""
    after_restart: list[str] | None = Field(None, min_length=1)
    """A command to run in the new attempt's working folder, before the program starts again."""


class Toleration(Spec):
    """A Kubernetes toleration, with the same fields as in a pod's spec."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


class Secret(Spec):
    """A Secret in the block's namespace. Its keys become environment variables. A plain name is also accepted."""

    name: ObjectName
    """The Secret's name."""
    path: Annotated[str, Field(pattern=r"^/[^:]+$")] | None = None
    """Mounts the keys as files in this folder, instead of setting environment variables."""


class Pod(Spec):
    """Settings for a stage's pods. They are ignored on a laptop."""

    node_selector: dict[str, str] = {}
    """Labels that the node must have."""
    tolerations: list[Toleration] = []
    """Node taints that the pods tolerate."""
    secrets: list[Annotated[Secret, _shorthand("name")]] = []
    """Secrets to pass to the program."""
    image_pull_secrets: list[ObjectName] = []
    """Secrets for pulling the image."""
    scratch: Literal["shared", "local"] | None = None
    """Whether `scratch/` is shared in the buffer or local to each pod. Defaults to the Helm value `storage.scratch`."""


class Port(Spec):
    """A port on which the engine listens. Its program finds the number in `SKERRY_PORT_NAME` or `ctx.ports`."""

    port: Computed = None
    """The port number, 1024 or higher. By default Skerry chooses one."""
    protocol: Annotated[Literal["TCP", "UDP"], BeforeValidator(lambda value: str(value).upper())] = "TCP"
    """The transport protocol."""


class Body(Spec):
    """The fields that stages and templates share."""

    command: list[Computed] | None = Field(None, min_length=1)
    """A program and its arguments, run without a shell. `{glob: PATTERN}` expands to paths in numeric order."""
    python: str | None = None
    """A Python function to run, as `module:function`."""
    stages: list["Stage"] | None = Field(None, min_length=1)
    """Nested stages, which make this stage a group."""
    use: str | None = None
    """The name of the template to use."""
    with_: dict[str, Computed] = Field({}, alias="with")
    """Keyword arguments of the function, or parameters of the template."""
    engine: Engine | None = None
    """How the program is run. By default it is a single process."""
    image: str | None = None
    """The container image. Defaults to the image of the group, then of the block, then of the Helm chart."""
    env: dict[str, Computed] = {}
    """Environment variables, added to those inherited from the group."""
    resources: dict[str, Computed] = {}
    """Resources for each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`."""
    pod: Pod | None = None
    """Pod settings. By default they are inherited from the group."""
    inputs: dict[Name, Input] = {}
    """Folders to read, by name."""
    outputs: dict[Name, Annotated[Output, _BARE]] = {}
    """Folders to write, by name."""
    publishes: list[str] = []
    """The queues that the stage writes to."""
    subscribes: list[str] = []
    """The queues that the stage reads from."""
    ports: dict[Name, Annotated[Port, _BARE]] = {}
    """Ports, by name. Their addresses appear in the status and in `stages.NAME.addresses` once the engine is ready."""
    after: list[Annotated[After, _shorthand("stage")]] = []
    """Stages to wait for."""
    join: Computed = None
    """How many dependencies must be satisfied: `all` (default), `any`, a number, or `active` (all not skipped)."""
    when: str | bool | None = None
    """Skips the stage if false. A condition that reads the stage's `item` or `index` applies to each instance."""
    for_each: Computed = None
    """A list, or an expression that returns a list. The stage runs one instance for each element."""
    as_: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = Field(None, alias="as")
    """A second name for `item`, which stays visible inside a nested `forEach`."""
    max_parallel: Computed = None
    """With `forEach`: the maximum number of instances that run at once."""
    pool: Computed = None
    """With `forEach` and `python`: the number of long-lived workers to run the items in, instead of a pod for each."""
    min_succeeded: Computed = None
    """With `forEach`: continues without failed instances, as long as this many can still succeed."""
    loop: Loop | None = None
    """Repeats a group."""
    timeout: Computed = None
    """How long an attempt or a group may run, such as `90s` or `2h`."""
    supervision: Supervision | None = None
    """How failures are handled."""


class Stage(Body):
    """A program, a group of stages, or the use of a template."""

    name: Name
    """The stage's name. It must be unique in the whole block, including inside groups."""


class Template(Body):
    """A reusable stage or group. It accepts a stage's fields, plus the following."""

    name: Name | None = None
    """The template's name. Needed only if `templates` is written as a list."""
    parameters: dict[str, JsonValue] = {}
    """The parameters that `with` can set, and their defaults. They shadow block parameters of the same name."""


class Queue(Spec):
    """A Data Queue: a stream of messages between stages that run at the same time."""

    partitions: int | None = Field(None, ge=1, le=1024)
    """Messages are ordered within each partition. Default 1, or one for each subscriber of a `shared` queue."""
    delivery: Literal["broadcast", "shared"] = "broadcast"
    """Whether each message goes to every subscriber (`broadcast`) or to only one (`shared`)."""
    overflow: Literal["block", "drop"] = "block"
    """In a real-time block: with `drop`, `put` never waits and slow subscribers skip ahead. Losses are counted."""
    max_lag: Duration | None = None
    """With `drop`: a subscriber skips messages older than this. Default `10s`."""
    retention: Annotated[Computed, AfterValidator(_size)] = None
    """In a real-time block: how many bytes each partition keeps for slow subscribers. Default `1Gi`."""
    global_: bool = Field(False, alias="global")
    """Shares the queue, by name, with every block in the namespace and with external services."""
    from_start: bool = False
    """With `global`: subscribers start at the oldest retained message, instead of at the start of this run."""
    may_repeat: bool = False
    """With `global`: allows a batch stage to publish, although a restart or a rerun repeats its messages."""


class Rerun(Spec):
    """A request to run the block again, with its current spec."""

    run: int = Field(ge=2)
    """The number of the new run, which must be greater than `status.run`."""
    failed: bool = False
    """Reuses every successful instance whose inputs are unchanged, even if its program has changed."""
    from_: str | None = Field(None, alias="from")
    """Also repeats this stage and all stages downstream of it."""


class BlockSpec(Spec):
    """A workflow."""

    type: Literal["batch", "realtime"] = "batch"
    """The kind of block. Real-time blocks preempt batch blocks."""
    priority: int = 0
    """The stages of a block with a higher priority are scheduled first."""
    depends_on: list[ObjectName] = []
    """Blocks that must succeed first. This block waits for any that do not exist yet, and fails if one fails."""
    parameters: dict[str, JsonValue] = {}
    """Named values that expressions can read. `skerry run -p` overrides them."""
    image: str | None = None
    """The container image for stages that do not set one. Defaults to the Helm chart's image."""
    max_parallel: int | None = Field(None, ge=1)
    """The maximum number of the block's engines that run at once."""
    stages: list[Stage] = Field(min_length=1)
    """The stages to run. Their dependencies determine the order."""
    templates: Annotated[dict[Name, Template], BeforeValidator(_by_name)] = {}
    """Reusable stages and groups, by name."""
    queues: dict[Name, Annotated[Queue, _BARE]] = {}
    """Data Queues, by name."""
    supervision: Supervision | None = None
    """How failures are handled, unless a stage or group overrides it."""
    cancel: bool = False
    """Set to `true` to cancel the run."""
    finish: bool = False
    """Ends a real-time run gracefully: its running stages get SIGTERM, and their outputs are published."""
    rerun: Rerun | None = None
    """Requests another run."""


CONTROLS = ("cancel", "finish", "rerun")
"""The fields that control a block, and may change while it runs."""


def without_controls(spec: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key not in CONTROLS}
