"""The ProcessingBlock's spec, as users write it. The CRD and the reference are generated from these."""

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
    """Lets a plain string stand for the mapping that has only this field."""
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
# A value that may be or hold an expression. Its type is checked once it is evaluated.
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
    """A Redis or Valkey server that lasts as long as the attempt. A function reaches it as `ctx.cache`."""

    inputs: list[str] = []
    """Inputs to fill it from before the program starts: each file under the key `INPUT/PATH`."""


class Engine(Spec):
    """How a stage's program is run."""

    kind: EngineKind = "process"
    """One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`."""
    workers: Computed = None
    """For `dask`: how many worker pods. Default 1."""
    dashboard: bool = False
    """For `dask`: serve its dashboard, on loopback only, for `skerry ui` to link to."""
    ranks: Computed = None
    """For `mpi`: how many ranks. Default 1."""
    ranks_per_pod: Computed = None
    """For `mpi`: how many ranks share a pod. Default 1."""
    cache: Cache | None = None
    """Adds a pod that runs a cache."""


class Origin(Spec):
    """Where data comes from."""

    url: str | None = None
    """A path or fsspec URL, of a file or a folder."""
    from_: str | None = Field(None, alias="from")
    """`STAGE.OUTPUT`, or another block's product as `BLOCK/STAGE.OUTPUT`."""
    select: Computed = None
    """Takes one subfolder. Of a `forEach`, waits only for that instance."""


class Input(Origin):
    """A read-only folder, `in/NAME`."""

    optional: bool = False
    """Run without it if its stage was skipped or dropped, its `url` is empty, or `select` finds nothing."""
    previous: bool = False
    """In a loop: take it from the iteration before."""
    initial: Annotated[Origin, _shorthand("from")] | None = None
    """What stands for `previous` in the first iteration."""


class Output(Spec):
    """A folder, `out/NAME`, that is published when the attempt succeeds."""

    product: bool = False
    """Deliver it, and keep it after the block is gone."""
    copy_of: str | None = None
    """Start as a private copy of this input, for programs that edit in place."""
    keep: bool = False
    """For data that cannot be had again: each attempt, and a rerun, starts with what the one before stored."""
    allow_empty: bool = False
    """It may be empty even if the program left files beside `out/`. Otherwise that fails the stage."""
    size: Computed = None
    """How large it may grow, as in `20Gi`. The engine waits until the buffer has that much room."""
    storage: str | None = None
    """A kind of storage that the cluster's chart names. The output gets a claim of its own there, of `size`."""


class After(Spec):
    """A control link. A stage's name alone waits for its success."""

    stage: str
    """The stage to wait for."""
    outcome: LinkOutcome = "Succeeded"
    """`Failed` catches its failure. `Any` holds however it ends, unless it is skipped."""


class Loop(Spec):
    """Repeats a group."""

    until: str | bool | None = None
    """A condition, tested after each iteration."""
    while_: str | bool | None = Field(None, alias="while")
    """A condition, tested before each iteration."""
    max_iterations: Computed = None
    """With no test, exactly how many iterations run. With one, the limit: by default 100."""
    on_limit: Literal["fail", "succeed"] = "fail"
    """What reaching the limit with the test unmet means."""


class Rule(Spec):
    """What to do about one kind of failure. All that it lists must match."""

    causes: list[Cause] = []
    """`Lost` and `Preempted` match only where they are named."""
    exit_codes: list[int] = []
    """The program's exit codes."""
    exceptions: list[str] = []
    """Names of a Python exception's class, or of a base class."""
    action: Action
    """Publish what there is, try again, drop the instance, or hand the failure up."""
    memory_factor: float | None = Field(None, gt=1)
    """With `restart`: multiplies the memory, only after running out of it."""


class Supervision(Spec):
    """How failures are answered. Settings and rules are inherited downward."""

    strategy: Literal["oneForOne", "allForOne"] = "oneForOne"
    """`allForOne` restarts a group's running stages together."""
    max_restarts: int = Field(3, ge=0)
    """For each instance, within the window. One more escalates."""
    within: Duration = "10m"
    """The window."""
    backoff: Duration = "1s"
    """The wait before a restart. It doubles each time, up to 10 minutes."""
    rules: list[Rule] = []
    """The first match decides, nearest first."""
    before_restart: list[str] | None = Field(None, min_length=1)
    """A command run in the failed attempt's island, before a restart."""
    after_restart: list[str] | None = Field(None, min_length=1)
    """A command run in the fresh island, before the program starts again."""


class Toleration(Spec):
    """As in a pod's spec."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


class Secret(Spec):
    """A Secret of the namespace. Its name alone makes its keys environment variables."""

    name: ObjectName
    """The Secret's name."""
    path: Annotated[str, Field(pattern=r"^/[^:]+$")] | None = None
    """Mount its keys as files in this folder instead."""


class Pod(Spec):
    """The pod settings that a block may make. They have no part on a laptop."""

    node_selector: dict[str, str] = {}
    """Labels that the node must have."""
    tolerations: list[Toleration] = []
    """Taints that the node may have."""
    secrets: list[Annotated[Secret, _shorthand("name")]] = []
    """Secrets for the program."""
    image_pull_secrets: list[ObjectName] = []
    """Secrets for pulling its image."""
    scratch: Literal["shared", "local"] | None = None
    """Whether `scratch/` lies in the buffer, or each pod has its own on its node. By default as the chart says."""


class Port(Spec):
    """A port on which the engine listens. Its program finds the number in `SKERRY_PORT_NAME` or `ctx.ports`."""

    port: Computed = None
    """From 1024. By default Skerry chooses one."""
    protocol: Annotated[Literal["TCP", "UDP"], BeforeValidator(lambda value: str(value).upper())] = "TCP"
    """How data is sent to it."""


class Body(Spec):
    """What stages and templates have in common."""

    command: list[Computed] | None = Field(None, min_length=1)
    """An argument list, never given to a shell. `{glob: PATTERN}` expands in numeric order."""
    python: str | None = None
    """A function, as `module:function`."""
    stages: list["Stage"] | None = Field(None, min_length=1)
    """Makes this a group."""
    use: str | None = None
    """The name of a template."""
    with_: dict[str, Computed] = Field({}, alias="with")
    """Keyword arguments of the function, or parameters of the template."""
    engine: Engine | None = None
    """By default, one process."""
    image: str | None = None
    """The container image. By default the group's, the block's or the chart's."""
    env: dict[str, Computed] = {}
    """Environment variables, added to the group's."""
    resources: dict[str, Computed] = {}
    """Of each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`."""
    pod: Pod | None = None
    """Allowed pod settings. By default the group's."""
    inputs: dict[Name, Input] = {}
    """Folders to read, by name."""
    outputs: dict[Name, Annotated[Output, _BARE]] = {}
    """Folders to write, by name."""
    publishes: list[str] = []
    """Queues that it writes."""
    subscribes: list[str] = []
    """Queues that it reads."""
    ports: dict[Name, Annotated[Port, _BARE]] = {}
    """Ports, by name. Their addresses appear in the status and in `stages.NAME.addresses` once the engine is ready."""
    after: list[Annotated[After, _shorthand("stage")]] = []
    """Stages to wait for."""
    join: Computed = None
    """How many links must hold: `all` (default), `any`, a number, or `active` (all that were not skipped)."""
    when: str | bool | None = None
    """A condition. False skips the stage, or the instance if it reads this stage's `item` or `index`."""
    for_each: Computed = None
    """A list, or an expression that gives one: an instance for each element."""
    as_: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = Field(None, alias="as")
    """A further name for `item`, which nested instances can still see."""
    max_parallel: Computed = None
    """How many instances run at once."""
    pool: Computed = None
    """For a `python` stage with many short items: keep this many warm pods, which run one item after another."""
    min_succeeded: Computed = None
    """Drop instances that fail, as long as this many can succeed."""
    loop: Loop | None = None
    """Repeats a group."""
    timeout: Computed = None
    """How long an attempt, or a group, may run: `90s`, `2h`."""
    supervision: Supervision | None = None
    """How failures are answered."""


class Stage(Body):
    """A program, a group of stages, or the use of a template."""

    name: Name
    """Unique in the block, groups included."""


class Template(Body):
    """A reusable stage or group. It takes a stage's fields, and these."""

    name: Name | None = None
    """Needed only where the templates are written as a list."""
    parameters: dict[str, JsonValue] = {}
    """Defaults for what `with` may give. Inside the template they hide the block's."""


class Queue(Spec):
    """A Data Queue."""

    partitions: int | None = Field(None, ge=1, le=1024)
    """Order holds within a partition. By default one, or one for each reader of a shared queue."""
    delivery: Literal["broadcast", "shared"] = "broadcast"
    """Each message goes to every subscriber, or to one."""
    overflow: Literal["block", "drop"] = "block"
    """With `drop`, in a real-time block, `put` never waits and a slow subscriber skips ahead. Both count the loss."""
    max_lag: Duration | None = None
    """With `drop`: a subscriber skips messages older than this. Default `10s`."""
    retention: Annotated[Computed, AfterValidator(_size)] = None
    """In a real-time block: how much of each partition is kept for subscribers that lag. Default `1Gi`."""
    global_: bool = Field(False, alias="global")
    """Share it, by its name, with every block of the namespace and with outside services."""
    from_start: bool = False
    """If global: subscribers start with the oldest message that is kept, and not with those since this run began."""
    may_repeat: bool = False
    """If global: lets a batch stage publish, though a restart or a rerun repeats its messages."""


class Rerun(Spec):
    """Asks for another run, of the spec as it now stands."""

    run: int = Field(ge=2)
    """One more than the run in the status."""
    failed: bool = False
    """Keep every success, even if its program has changed."""
    from_: str | None = Field(None, alias="from")
    """Run this stage and all that follow it again."""


class BlockSpec(Spec):
    """A workflow."""

    type: Literal["batch", "realtime"] = "batch"
    """Real-time work preempts batch work."""
    priority: int = 0
    """Engines of a higher priority are admitted first."""
    depends_on: list[ObjectName] = []
    """Other blocks. A missing one is waited for, and a failed one fails this."""
    parameters: dict[str, JsonValue] = {}
    """Values that expressions can read, and `-p` can set."""
    image: str | None = None
    """For every stage that names none. By default the chart's."""
    max_parallel: int | None = Field(None, ge=1)
    """How many engines of the block run at once."""
    stages: list[Stage] = Field(min_length=1)
    """What to run. Links between stages give the order."""
    templates: Annotated[dict[Name, Template], BeforeValidator(_by_name)] = {}
    """Reusable stages and groups, by name."""
    queues: dict[Name, Annotated[Queue, _BARE]] = {}
    """Data Queues, by name."""
    supervision: Supervision | None = None
    """How failures are answered, where a stage or group does not say."""
    cancel: bool = False
    """Stops the run."""
    finish: bool = False
    """Ends a real-time run gracefully: its running stages get SIGTERM, and what they wrote is published."""
    rerun: Rerun | None = None
    """Asks for another run."""


CONTROLS = ("cancel", "finish", "rerun")
"""The fields that steer a block, and may change while it runs."""


def without_controls(spec: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key not in CONTROLS}
