"""The base of everything that Skerry stores or sends."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Record(BaseModel):
    """Immutable, and camelCase in JSON as Kubernetes objects are."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Stored(Record):
    """A record that outlives the program that wrote it. A later format is refused, never misread."""

    format: Literal[1] = 1
