"""Generates docs/spec.md from the spec's models."""

import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from skerry_model.record import descriptions
from skerry_model.spec.models import BlockSpec, Stage, Template
from skerry_model.spec.validation import model_in

_INTRODUCTION = """# The ProcessingBlock's spec

Use this page to look up a field of a block's `spec`. A field that is not listed here is an error.
[Workflows](workflows.md) has examples, and [Concepts](concepts.md) defines the terms.
This page is generated from `model/skerry_model/spec/models.py` by `make generate`.
"""


def page() -> str:
    models: list[type[BaseModel]] = [BlockSpec]
    sections = [_INTRODUCTION]
    for model in models:
        model.model_rebuild()
        fields = {
            name: each
            for name, each in model.model_fields.items()
            if model is not Template or name not in Stage.model_fields
        }
        sections.append("\n".join(_section(model, fields)) + "\n")
        for field in fields.values():
            if (inner := model_in(field.annotation)) and inner not in models:
                models.append(inner)
    return "\n".join(sections)


def _section(model: type[BaseModel], fields: dict[str, FieldInfo]) -> Iterator[str]:
    yield f"## {model.__name__}\n\n{model.__doc__}\n\n| Field | Default | Meaning |\n|---|---|---|"
    described = descriptions(model)
    for name, field in sorted(fields.items(), key=lambda entry: not entry[1].is_required()):
        meaning = [described.get(name, "")]
        for annotation in (field.annotation, *get_args(field.annotation)):
            if get_origin(annotation) is Literal:
                meaning.append(f"Values: {', '.join(f'`{choice}`' for choice in get_args(annotation))}.")
        if inner := model_in(field.annotation):
            meaning.append(f"See [{inner.__name__}](#{inner.__name__.lower()}).")
        yield f"| `{field.alias or name}` | {_default(field)} | {' '.join(meaning).strip()} |"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default in (None, [], {}) else f"`{json.dumps(field.default)}`"
