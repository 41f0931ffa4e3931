"""The programs that tests run: the test cluster's copy if there is one, else one fetched into .venv/ with no root."""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[2]
FETCHED = ROOT / ".venv" / "programs"
LAB_HOME = Path(os.environ.get("LAB_HOME") or Path.home() / ".cache" / "skerry-lab")

OLDEST_JAVA = 17
SYSTEM_TRUST = Path("/etc/ssl/certs/java/cacerts")


def missing(sentence: str) -> NoReturn:
    """Skip the test that needs what this machine cannot host. Under CI, fail it."""
    if os.environ.get("CI") == "true":
        pytest.fail(sentence, pytrace=False)
    pytest.skip(sentence)


def etcd_program() -> Path:
    return _in_lab("bin/etcd") or _from_conda("etcd", "etcd") / "bin/etcd"


def helm_program() -> Path:
    return _in_lab("bin/helm") or _from_conda("Helm", "kubernetes-helm") / "bin/helm"


def seaweedfs_program() -> Path:
    return _from_conda("SeaweedFS", "seaweedfs") / "bin/weed"


@cache
def java_program() -> Path:
    if java := shutil.which("java"):
        version = subprocess.run([java, "--version"], capture_output=True, text=True).stdout
        if (major := re.search(r"\d+", version)) and int(major[0]) >= OLDEST_JAVA:
            return Path(java)
    return _from_conda("Java", f"openjdk>={OLDEST_JAVA}") / "lib/jvm/bin/java"


def kafka_jars() -> Path:
    """The folder of jars from which `java_program()` runs a broker."""
    return _in_lab("kafka/libs") or _fetch("Kafka", _copy_kafka_jars)


def _in_lab(path: str) -> Path | None:
    return LAB_HOME / path if (LAB_HOME / path).exists() else None


def _copy_kafka_jars(folder: Path) -> None:
    maven, environment = shutil.which("mvn"), dict(os.environ)
    if not maven:
        prefix = _from_conda("Maven", "maven", f"openjdk>={OLDEST_JAVA}")
        maven, environment["JAVA_HOME"] = str(prefix / "bin/mvn"), str(prefix / "lib/jvm")
        if SYSTEM_TRUST.exists():  # a fetched Java knows none of the authorities that a site has added
            environment["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST} {os.environ.get('MAVEN_OPTS', '')}"
    command = [maven, "-q", "-B", "-f", str(ROOT / "tests/lab/kafka.pom.xml"), "dependency:copy-dependencies"]
    command += [f"-DoutputDirectory={folder}", f"-Dmaven.repo.local={FETCHED / 'maven-cache'}"]
    _run(command, environment)


def _from_conda(name: str, *specs: str) -> Path:
    return _fetch(name, lambda prefix: _run([sys.executable, "-m", "tests.services.conda", str(prefix), *specs]))


def _run(command: list[str], environment: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr).strip()[-1000:])


def _fetch(name: str, install: Callable[[Path], None]) -> Path:
    """Install once, even if several test runs ask together or one is interrupted."""
    folder, done = FETCHED / name.lower(), FETCHED / f"{name.lower()}.done"
    FETCHED.mkdir(parents=True, exist_ok=True)
    with (FETCHED / f"{name.lower()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                install(folder)
            except RuntimeError as error:
                missing(f"{name} could not be fetched for {platform.system()} on {platform.machine()}: {error}")
            done.touch()
    return folder
