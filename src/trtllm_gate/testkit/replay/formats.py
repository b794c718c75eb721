"""Whether a text, which may have been cut short, fits a team's own JSON schema."""

import json
from typing import Any

from pydantic_core import from_json

# What a document that was cut short cannot be blamed for.
_NEED_THE_WHOLE = (
    *("required", "dependentRequired", "minItems", "minProperties", "contains"),
    *("anyOf", "oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "enum", "const", "uniqueItems"),
)
_FIRST_SIGN = {"object": "{", "array": "[", "string": '"'}


def why_not_json(text: str, schema: Any, *, finished: bool) -> str | None:
    """The reason names a keyword of JSON Schema, and nothing of the text or of this schema."""
    text, kind = text.strip(), schema.get("type")
    if text and not text.startswith(_FIRST_SIGN.get(str(kind), "")):
        return f"it does not begin as a JSON {kind}"
    try:
        value = json.loads(text, strict=False) if finished else from_json(text, allow_partial=True)
    except ValueError:
        return "it is not JSON" if finished else None
    broken = {it for it in _broken_keywords(value, schema) if finished or it not in _NEED_THE_WHOLE}
    return f"it breaks the schema's {', '.join(sorted(broken))}" if broken else None


def _broken_keywords(value: object, schema: Any) -> set[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, the validator fetches no `$ref`.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        return {str(error.validator) for error in validator.iter_errors(value)}
    except Unresolvable:
        return set()
