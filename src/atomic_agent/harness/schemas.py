"""Python types and values as JSON Schema and JSON, and back. pydantic's models bring their own."""

from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from atomic_agent.core.errors import ToolError, UsageError
from atomic_agent.core.messages import Json
from atomic_agent.core.text import line


def schema_of(kind: Any) -> Json:
    """The type's schema, with its own fields at the top, where providers look for them."""
    theirs: Json = {}

    def of_model(it: Any) -> Json:
        if not hasattr(it, "model_json_schema"):
            raise UsageError(
                f"{it} has no JSON form. Use JSON's own types, dataclasses, TypedDicts or pydantic."
            )
        found: Json = it.model_json_schema()
        theirs.update(found.pop("$defs", {}))
        return found

    try:
        (top,), named = msgspec.json.schema_components([kind], schema_hook=of_model)
    except TypeError as error:
        raise UsageError(f"{kind} has no JSON Schema: {error}.") from None
    named |= theirs
    if reference := top.get("$ref"):
        name = reference.rpartition("/")[2]
        top = {key: it for key, it in named[name].items() if key != "title"}
        if msgspec.json.encode(reference) not in msgspec.json.encode(named):
            del named[name]
    return top | ({"$defs": named} if named else {})


def convert(value: object, kind: Any, owner: str) -> Any:
    """JSON data as a value of that type."""
    try:
        return msgspec.convert(
            value, kind, strict=False, str_keys=True, dec_hook=lambda to, it: to.model_validate(it)
        )
    except msgspec.ValidationError as error:
        raise ToolError(f"Bad arguments for {owner}: {error}") from None


def as_json(value: object) -> str:
    def plain(it: Any) -> object:
        return it.model_dump(mode="json") if hasattr(it, "model_dump") else str(it)

    return msgspec.json.encode(value, enc_hook=plain).decode()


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
