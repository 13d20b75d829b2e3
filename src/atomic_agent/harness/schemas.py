"""JSON Schema: making one from a Python type, and checking a value against one."""

from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line


def schema_of(kind: Any) -> Json:
    """The type's schema, with its own fields at the top, where providers look for them."""
    try:
        (top,), named = msgspec.json.schema_components([kind])
    except TypeError as error:
        raise UsageError(f"{error}. Use JSON's own types, dataclasses or TypedDicts.") from None
    if reference := top.get("$ref"):
        name = reference.rpartition("/")[2]
        top = {key: it for key, it in named[name].items() if key != "title"}
        if msgspec.json.encode(reference) not in msgspec.json.encode(named):
            del named[name]
    return top | ({"$defs": named} if named else {})


def require_schema(schema: Json, owner: str) -> None:
    try:
        _validator(msgspec.json.encode(schema))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The schema of {owner} is not valid JSON Schema: {error}") from None


def validate(value: object, schema: Json, owner: str) -> None:
    """Raise `ToolError`, in words that let a model correct itself."""
    errors = islice(_validator(msgspec.json.encode(schema)).iter_errors(value), 5)
    if problems := [f"{it.json_path}: {line(it.message, 300)}" for it in errors]:
        raise ToolError(f"Bad arguments for {owner}: {'; '.join(problems)}")


@lru_cache(maxsize=1024)
def _validator(encoded: bytes) -> Any:
    import jsonschema
    import referencing

    schema = msgspec.json.decode(encoded, type=Json)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"{error.json_path}: {error.message}") from None
    return kind(schema, registry=referencing.Registry())  # the default one fetches remote $refs
