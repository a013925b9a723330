"""The compatibility spec that an image's author writes."""

import msgspec

from nfd.api.rules import GroupRule


class CompatibilitySet(msgspec.Struct):
    rules: list[GroupRule] = []
    weight: int = 0
    tag: str = ""
    description: str = ""


class Spec(msgspec.Struct):
    version: str = ""
    compatibilities: list[CompatibilitySet] = []
