"""What the chart tells the operator, through its environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Json

from skerry_model.storage import StorageOptions

Names = Annotated[list[str], BeforeValidator(lambda text: [name for name in text.split(",") if name])]


class Settings(BaseModel, hide_input_in_errors=True):  # the input holds passwords
    namespace: str
    pod_name: str
    pod_ip: str
    node_name: str
    buffer: Path
    buffer_claim: str
    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: Names = []
    user: int
    group: int
    engine_service_account: str
    kafka_shared_login: bool = False
    reserved_secrets: Names = []
    api_url: str
    """Where engines report."""
    api_token: str
    viewer_token: str = ""
    metrics_token: str = ""
    api_certificates: Path = Path("/etc/skerry/api")
    """A folder with ca.crt, tls.crt and tls.key."""
    storage: Json[StorageOptions] = StorageOptions()
    expiry: Json[dict[str, str]] = {}
    encryption_key: str
    own_etcd: bool = False
    autoscaler: bool = False
    kueue_queue: str = ""
    start_deadline: float = 300
    cannot_start_deadline: float = 30
    listen_host: str | None = None
    """The one address on which to serve, if not on all."""
    listen_port: int = 8443
    report_port: int = 8444
    compaction: float = 600
    """Seconds between compactions of etcd."""

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> "Settings":
        own = {name: value for name, value in environ.items() if name.startswith("SKERRY_")}
        return cls.model_validate({name.removeprefix("SKERRY_").lower(): value for name, value in own.items()})
