"""Writes the files that are generated from the model, or with --check says which are stale."""

import sys
from pathlib import Path

import yaml

from skerry_model import crd, reference

_HEADER = "# Generated from model/skerry_model/spec.py by `make generate`.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def files() -> dict[str, str]:
    definition = yaml.dump(crd.definition(), Dumper=_Dumper, sort_keys=False, width=120, allow_unicode=True)
    return {
        "helm/crds/processingblocks.yaml": _HEADER + definition,
        "docs/spec.md": reference.page(),
    }


def main(arguments: list[str]) -> None:
    for name, content in files().items():
        path = Path(name)
        if arguments != ["--check"]:
            path.parent.mkdir(exist_ok=True)
            path.write_text(content, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != content:
            sys.exit(f"{name} is stale: run `make generate`")


if __name__ == "__main__":
    main(sys.argv[1:])
