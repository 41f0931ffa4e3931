"""The CustomResourceDefinition and a JSON Schema, from the spec's model."""

from typing import Any

from skerry_model.resource import GROUP, PLURAL, VERSION
from skerry_model.spec.models import API_VERSION, CONTROLS, KIND, OBJECT_NAME_PATTERN, BlockSpec

Schema = dict[str, Any]

_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_DESCRIBED_GROUPS = 1  # how deep `kubectl explain` follows groups; the operator checks them all
_SHORTHANDS = ("after", "initial", "secrets")


def _structural(schema: Schema, definitions: Schema, depth: int, name: str = "") -> Schema:
    """Only types and descriptions are kept, and no field is pruned.

    So every fault reaches the operator, which reports them all at once in the words that `skerry validate` uses.
    """
    described = {"description": schema["description"]} if "description" in schema else {}
    options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    if len(options) > 1:
        return described | _ANYTHING
    schema = options[0]
    if reference := schema.get("$ref", "").rpartition("/")[2]:
        depth += reference in ("Stage", "Template")
        if name in _SHORTHANDS or depth > _DESCRIBED_GROUPS + 1:
            return described | _ANYTHING | ({} if name in _SHORTHANDS else {"type": "object"})
        return _structural(definitions[reference], definitions, depth) | described
    if name == "templates" or "type" not in schema:
        return described | _ANYTHING
    if schema["type"] == "array":
        return described | {"type": "array", "items": _structural(schema["items"], definitions, depth, name)}
    if "properties" in schema:
        fields = {key: _structural(each, definitions, depth, key) for key, each in schema["properties"].items()}
        return described | {"type": "object", "properties": fields} | _ANYTHING
    # A map's values are left alone, since the API server would drop those that are null.
    return described | {"type": schema["type"]} | (_ANYTHING if schema["type"] == "object" else {})


def _unchanged() -> str:
    """A CEL rule that every field of the model is as it was, but for the controls.

    The type checker knows no field that lacks a type, such as `templates`, so `dyn` leaves the look-up to run time.
    It could not bound the cost of comparing those either, unless they stand in a list.
    """
    names = [name for field in BlockSpec.model_fields.values() if (name := field.alias) not in CONTROLS]
    new, old = (", ".join(f"dyn({each}.spec).?{name}" for name in names) for each in ("self", "oldSelf"))
    return f"[{new}] == [{old}]"


def definition() -> Schema:
    schema = BlockSpec.model_json_schema()
    spec = _structural(schema, schema["$defs"], 0)
    spec["properties"]["rerun"]["required"] = ["run"]
    frozen = {
        "rule": f"oldSelf.?status.?run.orValue(0) < self.spec.?rerun.?run.orValue(1) || ({_unchanged()})",
        "message": (
            "this block has started, so its spec changes only with a rerun: use `skerry rerun --cluster -f FILE`,"
            " set spec.rerun.run to one more than status.run, or delete the block first"
        ),
    }
    finishable = {
        "rule": (
            "!self.spec.?finish.orValue(false) || oldSelf.spec.?finish.orValue(false)"
            " || self.spec.?type.orValue('') == 'realtime'"
        ),
        "message": "only a real-time block can be finished; a batch block ends by itself, or with spec.cancel",
    }
    # Atomic, or the API server would list every key in them again under managedFields.
    whole = {"type": "object", "x-kubernetes-map-type": "atomic"} | _ANYTHING
    known = {"run": {"type": "integer"}, "stages": whole, "products": whole}
    status = {"type": "object", "properties": known} | _ANYTHING
    columns = [
        {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
        {"name": "Progress", "type": "string", "jsonPath": ".status.progress"},
        {"name": "Reason", "type": "string", "jsonPath": ".status.reason"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
    ]
    root = {
        "type": "object",
        "description": "A workflow of Execution Engines, each beside its own Data Island.",
        "required": ["spec"],
        "properties": {"spec": spec, "status": status},
        "x-kubernetes-validations": [frozen, finishable],
    }
    version = {"name": VERSION, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.lower(), "shortNames": ["pb"]},
            "versions": [version | {"additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": root}}],
        },
    }


def json_schema() -> Schema:
    """For editors. Unlike the CRD it refuses unknown fields, so that a typo shows as it is made."""
    schema = BlockSpec.model_json_schema()
    definitions = schema.pop("$defs")
    for short in ("After", "Origin", "Secret"):
        definitions[short] = {"anyOf": [{"type": "string"}, definitions[short]]}
    for bare in ("Output", "Port", "Queue"):
        definitions[bare]["type"] = ["object", "null"]
    templates = schema["properties"]["templates"]
    schema["properties"]["templates"] = {"anyOf": [templates, {"type": "array", "items": {"$ref": "#/$defs/Template"}}]}
    named = {"type": "object", "required": ["name"], "properties": {"name": {"pattern": OBJECT_NAME_PATTERN}}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": KIND,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": named,
            "spec": schema,
        },
        "$defs": definitions,
    }
