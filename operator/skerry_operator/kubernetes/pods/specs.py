"""Builds the pod for one member of an engine."""

import re
from typing import Any

from skerry_buffer import PRODUCTS
from skerry_buffer.islands import Mount
from skerry_engines.kinds.member import MAIN
from skerry_model.compiler.plan import DELIVERING, FETCHING
from skerry_model.engine import POD_ISLAND, Claim, EngineConfig
from skerry_model.events import Submission
from skerry_model.resource import GROUP
from skerry_model.spec.models import API_VERSION, KIND
from skerry_operator.controller.topics import login_secret
from skerry_operator.core.names import RunNames
from skerry_operator.kubernetes.client import Body
from skerry_operator.kubernetes.pods.placement import kueue_marks, node_affinity
from skerry_operator.kubernetes.pods.supervisor import IN_ANY_IMAGE, IN_OWN_IMAGE, MOUNT
from skerry_operator.kubernetes.settings import Settings
from skerry_operator.launchers.launcher import STOP_GRACE, CannotStart, Job, MemberHandle
from skerry_operator.scheduler.policy import CLUSTER_MILLICPUS

CONTAINER = "engine"
ENGINE_LABELS = {"app.kubernetes.io/name": "skerry", "app.kubernetes.io/component": "engine"}
ENGINES = ",".join(f"{key}={value}" for key, value in ENGINE_LABELS.items())
ENGINE_LABEL = f"{GROUP}/engine"
SERVICE_LABEL = f"{GROUP}/service"
LOG_ANNOTATION = f"{GROUP}/log"
MACHINE_ANNOTATION = f"{GROUP}/node"
"""The node on which the scheduler has counted the pod."""

_OWN_SECRETS = ("skerry-", "sh.helm.release.")  # Helm's hold all the others
_NODE_TIMEOUT = 20  # seconds on a node that is not ready, where Kubernetes would wait five minutes


def pod_name(engine: str, member: str) -> str:
    return engine if member == MAIN else f"{engine}-{member}"


def supervisor_command(engine: EngineConfig, settings: Settings) -> list[str]:
    return IN_OWN_IMAGE if engine.image in (None, settings.image) else IN_ANY_IMAGE


def build_pod(
    job: Job, handle: MemberHandle, settings: Settings, pinned_to: str | None, supervisor: str | None
) -> Body:
    """`supervisor` is the buffer's folder that holds it, for an image that does not."""
    engine = job.engine
    allowed: Any = engine.pod
    _check_secrets(engine, settings)
    mounted = {f"secret-{n}": each for n, each in enumerate(allowed.get("secrets", [])) if "path" in each}
    claims = dict.fromkeys(["buffer", *(_place(each, settings)["name"] for each in job.mounts)])
    named = {"buffer": settings.buffer_claim, "cold": settings.storage.products.cold_claim}
    volumes: list[Body] = [
        {"name": name, "persistentVolumeClaim": {"claimName": named.get(name, name)}} for name in claims
    ]
    volumes += [{"name": "scratch", "emptyDir": {}}] if _has_local_scratch(job, settings) else []
    volumes += [{"name": name, "secret": {"secretName": each["name"]}} for name, each in mounted.items()]
    volumes += [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}]
    return {
        "metadata": _metadata(job, handle, settings),
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": STOP_GRACE,
            "serviceAccountName": settings.engine_service_account,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": settings.user,
                "runAsGroup": settings.group,
                "fsGroup": settings.group,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "imagePullSecrets": [
                {"name": name} for name in settings.image_pull_secrets + allowed.get("imagePullSecrets", [])
            ],
            "nodeSelector": allowed.get("nodeSelector", {}),
            "tolerations": _tolerations(allowed.get("tolerations", [])),
            "affinity": {"nodeAffinity": node_affinity(pinned_to or handle.machine)} | _pod_affinity(job),
            "containers": [_container(job, handle, settings, mounted, supervisor)],
            "volumes": volumes,
        },
    }


def _pod_affinity(job: Job) -> Body:
    """Keeps the pods that write a ReadWriteOnce claim on one node, also where Kubernetes chooses it."""
    classes = job.submission.storage.classes if job.submission.storage else {}
    if all(classes[claim.storage].access_mode == "ReadWriteMany" for claim in job.island.claims.values()):
        return {}
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {ENGINE_LABEL: job.engine.name}}}
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _metadata(job: Job, handle: MemberHandle, settings: Settings) -> Body:
    engine, member = job.engine, handle.member.name
    metadata = owned_metadata(pod_name(engine.name, member), job.submission)
    labels, annotations = kueue_marks(engine, settings.kueue_queue)
    own = {"stage": engine.stage, "member": member, "attempt": str(engine.attempt)}
    labels |= {f"{GROUP}/{key}": _label_value(value) for key, value in own.items()}
    labels |= ENGINE_LABELS | {ENGINE_LABEL: engine.name}
    if engine.ports:
        labels[SERVICE_LABEL] = RunNames.of(job.submission).service(engine.instance)
    annotations |= {
        f"{GROUP}/instance": engine.instance,
        LOG_ANNOTATION: job.logs.path(member),
        MACHINE_ANNOTATION: handle.machine or "",
        "kubectl.kubernetes.io/default-container": CONTAINER,
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    }
    return metadata | {"labels": metadata["labels"] | labels, "annotations": annotations}


def _container(job: Job, handle: MemberHandle, settings: Settings, mounted: Body, supervisor: str | None) -> Body:
    engine, demand = job.engine, job.engine.demand
    allowed: Any = engine.pod
    limits = {name: str(amount) for name, amount in ({"memory": demand.memory} | demand.extended).items() if amount}
    env = {"HOME": "/tmp"} | handle.member.env | job.env
    from_secrets = [each["name"] for each in allowed.get("secrets", []) if "path" not in each]
    mounts: list[Body] = [{"name": "buffer", "mountPath": POD_ISLAND, "subPath": job.island.path}]
    mounts += [{"name": "scratch", "mountPath": f"{POD_ISLAND}/scratch"}] if _has_local_scratch(job, settings) else []
    mounts += [
        _place(each, settings) | {"mountPath": f"{POD_ISLAND}/{each.name}", "readOnly": not each.writable}
        for each in job.mounts
    ]
    mounts += [{"name": name, "mountPath": each["path"], "readOnly": True} for name, each in mounted.items()]
    # A container's own /dev/shm holds only 64 MB. The kubelet makes this one as large as the pod's memory limit.
    mounts += [{"name": "shared-memory", "mountPath": "/dev/shm"}]
    if supervisor:
        mounts.append({"name": "buffer", "mountPath": MOUNT, "subPath": supervisor, "readOnly": True})
    return {
        "name": CONTAINER,
        "image": engine.image or settings.image,
        **({} if engine.image else {"imagePullPolicy": settings.image_pull_policy}),
        "command": [
            _literal(word)
            for word in (*supervisor_command(engine, settings), handle.member.name, *handle.member.command)
        ],
        "workingDir": POD_ISLAND,
        "env": [{"name": name, "value": _literal(value)} for name, value in env.items()]
        + [{"name": "SKERRY_HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "envFrom": [
            {"secretRef": {"name": name}}
            for name in from_secrets + [login_secret(job.submission)] * engine.needs_queues
        ],
        "resources": {"requests": {"cpu": f"{demand.millicpus or CLUSTER_MILLICPUS}m"} | limits, "limits": limits},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": mounts,
    }


def _place(mount: Mount, settings: Settings) -> Body:
    """The volume in which a mount's folder lies, and where."""
    if mount.claim:
        return {"name": mount.claim, "subPath": "data"}  # a volume's root may hold lost+found
    top, _, rest = mount.source.partition("/")
    if top == PRODUCTS and settings.storage.products.cold_claim:
        return {"name": "cold", "subPath": rest}
    return {"name": "buffer", "subPath": mount.source}


def _check_secrets(engine: EngineConfig, settings: Settings) -> None:
    allowed: Any = engine.pod
    reserved = (*settings.reserved_secrets, settings.storage.products.secret)
    for name in (each["name"] for each in allowed.get("secrets", []) if not _is_own_transfer(engine, settings)):
        if name in reserved or name.startswith(_OWN_SECRETS):
            raise CannotStart(f"the Secret {name} holds Skerry's own credentials, and no stage may have it")


def _is_own_transfer(engine: EngineConfig, settings: Settings) -> bool:
    """Whether it only moves a product to or from long-term storage, with no setting of the user's."""
    archive = settings.storage.products
    if engine.env or engine.pod != {"secrets": [{"name": archive.secret}]}:
        return False
    # Staging takes its reader's secrets, and another URL could fetch the pod's own environment.
    url = str(engine.arguments.get("url"))
    is_product = url.startswith(f"{archive.url.rstrip('/')}/") and "::" not in url and ".." not in url.split("/")
    return engine.instance.startswith(DELIVERING) or (engine.instance.startswith(FETCHING) and is_product)


def _has_local_scratch(job: Job, settings: Settings) -> bool:
    return job.engine.pod.get("scratch", settings.storage.scratch) == "local"


def owned_metadata(name: str, block: Submission) -> Body:
    """For an object that Kubernetes removes with the block. `kubectl drain` refuses a pod that has no controller."""
    owner = {"apiVersion": API_VERSION, "kind": KIND, "name": block.name, "uid": block.resource_uid, "controller": True}
    labels = {"app.kubernetes.io/name": "skerry", f"{GROUP}/block": _label_value(block.name)}
    return {"name": name, "labels": labels, "ownerReferences": [owner]}


def build_claim(claim: Claim, block: Submission) -> Body:
    assert block.storage
    kind = block.storage.classes[claim.storage]
    spec = {"accessModes": [kind.access_mode], "resources": {"requests": {"storage": str(claim.size)}}}
    return {
        "metadata": owned_metadata(claim.name, block),
        "spec": spec | ({"storageClassName": kind.storage_class} if kind.storage_class else {}),
    }


def _literal(text: str) -> str:
    """Kubernetes would expand `$(NAME)`, and shorten `$$`."""
    return text.replace("$", "$$")


def _label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", text)[:63].strip("._-")


def _tolerations(given: list[Body]) -> list[Body]:
    keys = [f"node.kubernetes.io/{trouble}" for trouble in ("not-ready", "unreachable")]
    short = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _NODE_TIMEOUT}
    return given + [short | {"key": key} for key in keys if all(each.get("key") != key for each in given)]
