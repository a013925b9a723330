"""Turns the types of `formats.binding` into a JSON Schema that takes what its decoder takes.

So null may stand for any value, and a number or a boolean for text. Only an unknown key is refused although the decoder
passes over it, since that is the mistake which an editor is best placed to catch.
"""

import re
import types
from collections.abc import Sequence
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from nfd.api.meta import ObjectMeta, Schema
from nfd.formats.binding import Count, fields_of
from nfd.formats.duration import DURATION_PATTERN

Json = dict[str, Any]

TEXT: Json = {"type": ["string", "number", "boolean", "null"]}
DURATION: Json = {"type": ["string", "number", "null"], "pattern": f"^{DURATION_PATTERN}$"}
DURATION_WITH_UNIT: Json = DURATION | {"minimum": 0, "maximum": 0}

# Editors read YAML 1.2, in which these are text. Kubernetes reads YAML 1.1.
_OLD_BOOLEANS = "^([yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$"
_SCALARS: dict[Any, Json] = {
    str: TEXT,
    int: {"type": ["integer", "null"]},
    Count: {"type": ["integer", "null"], "minimum": 0},
    float: DURATION,
    bool: {
        "anyOf": [{"type": ["boolean", "null"]}, {"type": "string", "pattern": _OLD_BOOLEANS}],
    },
    ObjectMeta: {"type": ["object", "null"]},
}


def list_of(item: Json) -> Json:
    return {"type": ["array", "null"], "items": item}


def map_of(value: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": value}


def when(key: str, test: Json, then: Json) -> Json:
    """Returns a schema that applies `then` to a map whose key passes the test."""
    return {"if": {"type": "object", "properties": {key: test}, "required": [key]}, "then": then}


def in_any_case(text: str) -> str:
    """Returns a pattern for the text in any case, for which JSON Schema has no flag."""
    return "".join(f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else re.escape(letter) for letter in text)


class SchemaBuilder:
    """Collects a definition for each struct. A field that has a reader of its own may need `replace`.

    `for_api_server` demands what the API server does: the required fields, and the exact case of their names.
    """

    def __init__(self, *, for_api_server: bool) -> None:
        self._for_api_server = for_api_server
        self._definitions: dict[str, Json] = {}

    def document(self, title: str, root: Json) -> Json:
        # Draft 7 is the latest that all editors understand.
        header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title}
        return header | {"allOf": [root], "definitions": self._definitions}

    def schema_of(self, kind: Any) -> Json:
        origin = get_origin(kind)
        arguments = get_args(kind)
        if kind in _SCALARS:
            return _SCALARS[kind]
        if origin is Annotated:
            return self.schema_of(arguments[0])
        if origin in (Union, types.UnionType):
            return self.schema_of(arguments[0])
        if origin in (list, Sequence):
            return list_of(self.schema_of(arguments[0]))
        if origin is dict:
            return map_of(self.schema_of(arguments[1]))
        if isinstance(kind, msgspec.StructMeta):
            self.definition(kind)
            return {"$ref": f"#/definitions/{kind.__name__}"}
        return {}

    def definition(self, struct: type) -> Json:
        """Returns the struct's definition, which the caller may change."""
        if struct.__name__ not in self._definitions:
            self._definitions[struct.__name__] = self._define(struct)
        return self._definitions[struct.__name__]

    def replace(self, struct: type, field: str, schema: Json) -> None:
        """Gives a field another schema. Its description stays."""
        properties = self.definition(struct)["properties"]
        properties[field] = _described(schema, properties[field].get("description"))

    def remove(self, struct: type, field: str) -> None:
        definition = self.definition(struct)
        del definition["properties"][field]
        definition.get("patternProperties", {}).pop(_other_cases(field), None)

    def _define(self, struct: type) -> Json:
        hints = {name: hint for name, (_, hint) in fields_of(struct).items()}
        properties = {name: self._field(hint) for name, hint in hints.items()}
        definition: Json = {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
        if self._for_api_server:
            definition["required"] = [name for name, hint in hints.items() if _marker(hint).required]
        else:
            path = f"#/definitions/{struct.__name__}/properties"
            definition["patternProperties"] = {_other_cases(name): {"$ref": f"{path}/{name}"} for name in hints}
        return definition

    def _field(self, hint: Any) -> Json:
        keywords = _marker(hint).keywords
        schema = {"enum": keywords["enum"]} if "enum" in keywords else self.schema_of(hint)
        return _described(schema, keywords.get("description"))


def _marker(hint: Any) -> Schema:
    return next((marker for marker in get_args(hint) if isinstance(marker, Schema)), Schema())


def _other_cases(name: str) -> str:
    return f"^(?!{name}$){in_any_case(name)}$"


def _described(schema: Json, description: str | None) -> Json:
    if not description:
        return schema
    if "$ref" in schema:  # Draft 7 ignores whatever stands beside it.
        return {"description": description, "allOf": [schema]}
    return {"description": description} | schema
