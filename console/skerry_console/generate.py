"""Writes the files that are generated from the source, or with --check says which are stale."""

import json
import sys
from pathlib import Path

import yaml

from skerry_console import reference as commands
from skerry_model.spec import crd, reference
from skerry_operator.api import openapi

_HEADER = "# Generated from model/skerry_model/spec/models.py by `make generate`.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def files() -> dict[str, str]:
    definition = yaml.dump(crd.definition(), Dumper=_Dumper, sort_keys=False, width=120, allow_unicode=True)
    return {
        "helm/crds/processingblocks.yaml": _HEADER + definition,
        "docs/spec.md": reference.page(),
        "docs/commands.md": commands.page(),
        "docs/skerry.schema.json": json.dumps(crd.json_schema(), indent=1) + "\n",
        "docs/openapi.json": json.dumps(openapi.document(), indent=1) + "\n",
    }


def main(arguments: list[str]) -> None:
    for name, content in files().items():
        path = Path(name)
        if arguments != ["--check"]:
            path.write_text(content, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != content:
            sys.exit(f"{name} is stale: run `make generate`")


if __name__ == "__main__":
    main(sys.argv[1:])
