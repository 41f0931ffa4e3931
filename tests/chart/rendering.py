"""Renders the chart with `helm template`, and finds things in the result."""

import base64
import json
import subprocess
from pathlib import Path

import yaml

from tests.services.programs import helm_program

CHART = Path(__file__).parents[2] / "helm"


class Refused(Exception):
    pass


class Release:
    def __init__(self, namespace="science", *, file="values.yaml", **values):
        command = [helm_program(), "template", "skerry", CHART, "--namespace", namespace]
        command += ["--values", CHART / file, "--values", "-"]
        done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
        if done.returncode:
            raise Refused(done.stderr)
        self.objects = list(filter(None, yaml.safe_load_all(done.stdout)))

    def all(self, *kinds):
        return {item["metadata"]["name"]: item for item in self.objects if item["kind"] in kinds}

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.all("Secret")[name]["data"].items()}

    @property
    def pods(self):
        return {name: item["spec"]["template"] for name, item in self.all("Deployment", "StatefulSet", "Job").items()}

    @property
    def operator(self):
        return self.pods["skerry-operator"]["spec"]

    @property
    def kafka_secret(self):
        """The name of the one from which the operator takes its login."""
        (source,) = self.operator["containers"][0]["envFrom"]
        return source["secretRef"]["name"]

    @property
    def environment(self):
        """The operator's."""
        return {item["name"]: item.get("valueFrom") or item["value"] for item in self.operator["containers"][0]["env"]}
