"""A real S3-compatible server, SeaweedFS, which asks for credentials."""

import json
import secrets
import subprocess
import time
from pathlib import Path

from tests.services.ports import free_ports
from tests.services.programs import seaweedfs_program

START_SECONDS = 60
_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


class S3Server:
    """Runs inside a `with` block. `environment` holds the variables that s3fs reads, and `url` names its bucket.

    Only the S3 gateway listens on `host`. The parts behind it stay on loopback.
    """

    url = "s3://archive"

    def __init__(self, folder: Path, host: str = "127.0.0.1"):
        self.folder = folder
        ports = free_ports(*_PORTS)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{host}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._command = [
            seaweedfs_program(),
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=256",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
            "-s3",
            f"-s3.ip.bind={host}",
            "-s3.config=s3.json",
            "-s3.iam=false",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
            *(f"-{name}={port}" for name, port in ports.items()),
        ]

    def __enter__(self):
        from s3fs import S3FileSystem

        key, secret = self.environment["AWS_ACCESS_KEY_ID"], self.environment["AWS_SECRET_ACCESS_KEY"]
        identity = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        log = self.folder / "s3.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(self._command, cwd=self.folder, stdout=output, stderr=output)
        address = self.environment["AWS_ENDPOINT_URL"]
        self.fs = S3FileSystem(key=key, secret=secret, endpoint_url=address, use_listings_cache=False)
        deadline = time.monotonic() + START_SECONDS
        while not self._takes_data():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _takes_data(self):
        from botocore.exceptions import BotoCoreError

        try:
            self.fs.makedirs(self.url, exist_ok=True)
            self.fs.pipe_file(f"{self.url}/ready", b"ready")
        except (OSError, BotoCoreError):
            return False
        return True
