"""The base of everything that Skerry stores or sends."""

import ast
import inspect
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema


class Record(BaseModel):
    """Immutable, and camelCase in JSON as Kubernetes objects are."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for name, text in descriptions(cls).items():
            properties[cls.model_fields[name].alias or name]["description"] = text
        return schema


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The docstrings of its fields. Pydantic would read them on import, which takes a sixth of a command's start."""
    found = {}
    for each in reversed(model.__mro__[: model.__mro__.index(Record)]):
        definition: Any = ast.parse(inspect.getsource(each)).body[0]
        for field, after in pairwise([*definition.body, None]):
            match field, after:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
                case ast.AnnAssign(target=ast.Name(name)), _:
                    found.pop(name, None)
    return found


class Stored(Record):
    """A record that outlives the program that wrote it. A later format is refused, never misread."""

    format: Literal[1] = 1
