"""A feature as its source declares it, the result of reading it, and helpers for making its labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import GroupRule
from nfd.discovery.element import ElementDefinition
from nfd.discovery.reader import HostReader
from nfd.formats.errors import printable, quote
from nfd.formats.names import label_value_problem, qualified_name_problem

Kind = Literal["flag", "attribute", "instance"]
Flags = set[str]
Attributes = dict[str, str]
Instances = list[Attributes]
Labels = dict[str, str]
FeatureKey = tuple[str, Kind | None]


@dataclass(frozen=True)
class Feature:
    """One declaration serves discovery, `nfd lint` and the feature reference."""

    name: str
    kind: Kind
    about: str
    read: Callable[[HostReader], Flags | Attributes | Instances | None]
    """The feature is absent if this returns None or raises ReadError."""
    elements: Sequence[ElementDefinition] = ()
    unlisted: ElementDefinition | None = None
    """If set, the feature can have any element, and `elements` lists only the well-known ones."""
    labels: Callable[[HostReader, Any], Labels] = lambda _reader, _value: {}
    """Makes labels, without the source's prefix, from the value that `read` returned."""
    label_patterns: Sequence[str] = ()
    """Shell patterns for the built-in labels that the feature gives, without their namespace."""
    label_docs: Mapping[str, str] = field(default_factory=dict)
    """Says when each label is set, for the reference alone. A name can have <placeholders>."""

    @property
    def key(self) -> FeatureKey:
        return self.name, self.kind

    def gives(self, label: str) -> bool:
        """Returns whether a published label is one of this feature's built-in ones."""
        return any(fnmatchcase(label, FEATURE_PREFIX + pattern) for pattern in self.label_patterns)


@dataclass(frozen=True)
class FeatureResult:
    """The outcome of reading one feature. Values are shared between passes, so never modify one."""

    feature: str
    kind: Kind | None
    """This is None for a source that only makes labels; `feature` is then the source's name."""
    value: Any = None
    """Flags, Attributes or Instances, depending on `kind`; None if the feature is absent."""
    labels: Labels = field(default_factory=dict)
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    parts: Mapping[str, Attributes] = field(default_factory=dict)
    """The elements by the path of their file, for a feature that is merged from several files."""
    uses_sysfs: bool = False
    is_abandoned: bool = False
    """Whether the worker gave up on the whole read, so that the result has nothing but the error."""
    drop_in_rules: Sequence[GroupRule] = ()
    """The rules of custom.d, in the result of the custom source."""

    @property
    def key(self) -> FeatureKey:
        return self.feature, self.kind

    @property
    def source(self) -> str:
        return self.feature.partition(".")[0]


def read_feature(feature: Feature, reader: HostReader) -> FeatureResult:
    value, labels = None, {}
    try:
        with reader.skip_errors():
            value = feature.read(reader)
            labels = {} if value is None else feature.labels(reader, value)
    except Exception as error:  # A bug that an unusual host triggers must affect only this feature.
        reader.errors.append(printable(f"failed to discover {feature.name}: {type(error).__name__}: {error}"))
    errors, warnings = tuple(reader.errors), tuple(reader.warnings)
    return FeatureResult(feature.name, feature.kind, value, labels, errors, warnings, reader.parts, reader.uses_sysfs)


def label_each_element(prefix: str, *, exclude: Sequence[str] = ()) -> Callable[[HostReader, Attributes], Labels]:
    return lambda _, found: {prefix + name: value for name, value in found.items() if name not in exclude}


def true_if(conditions: Mapping[str, object]) -> dict[str, str]:
    """Returns the names whose condition is true, each with the value "true"."""
    return {name: "true" for name, condition in conditions.items() if condition}


def known(**elements: str | None) -> Attributes:
    """Returns the elements that have a value."""
    return {name: value for name, value in elements.items() if value}


def label_problem(name: str, value: str) -> str | None:
    """Returns the warning for a label that Kubernetes would reject, or None."""
    if problem := qualified_name_problem(name):
        return f"the label {quote(name)} is dropped: {problem}"
    if problem := label_value_problem(value):
        return f"the label {quote(name)} is dropped: its value {quote(value)} {problem}"
    return None


def valid_labels(labels: Labels) -> Labels:
    return {name: value for name, value in labels.items() if not label_problem(name, value)}
