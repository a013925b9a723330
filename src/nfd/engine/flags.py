"""nfd-master's flags. They live beside its settings because `nfd plan` also reads them, from a running master's pod."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from nfd.api import names
from nfd.daemon import flags, values
from nfd.engine.config import MasterConfig, MasterSettings, read_config
from nfd.formats.duration import parse_duration
from nfd.formats.errors import UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.regexp import compile_regexp
from nfd.formats.yaml import Tree

_ATTRIBUTE_OF_FLAG = {"label_whitelist": "label_white_list"}


def _pattern(text: str) -> str:
    compile_regexp(text)
    return text


def _namespaces(text: str) -> list[str]:
    """Splits without trimming, as NFD does. "a.io, b.io" never denied b.io there, so its labels must stay."""
    return [item for item in text.split(",") if item]


_FLAGS = [
    flags.flag("config", str, "Config file.", default=f"{names.CONFIG_DIRECTORY}/nfd-master.conf", metavar="FILE"),
    flags.flag("options", str, "Config text that overrides the file.", default="", metavar="YAML"),
    flags.flag("kubeconfig", str, "Without it, the pod's service account is used.", default="", metavar="FILE"),
    flags.flag("port", values.port, "Port of /healthz, /readyz and /metrics.", default="8080", metavar="N"),
    flags.flag("instance", str, "Prefix of the tracking annotations, for parallel installations.", default=""),
    flags.flag("prune", values.boolean, "Remove what this instance set on Nodes and nothing uses, then exit."),
    flags.flag("force", values.boolean, "With -prune: also remove keys that are in use, and the workers' objects."),
    flags.flag("enable-leader-election", values.boolean, "Write only while holding the Lease."),
    flags.feature_gates(names.FEATURE_GATES, names.LOCKED_FEATURE_GATES),
    flags.flag("deny-label-ns", _namespaces, "Label namespaces to deny; * matches any prefix.", metavar="LIST"),
    flags.flag("extra-label-ns", _namespaces, "Denied or reserved label namespaces to allow.", metavar="LIST"),
    flags.flag("label-whitelist", _pattern, "Only labels whose name has a match are set.", metavar="REGEXP"),
    flags.flag("enable-taints", values.boolean, "Let rules set taints."),
    flags.flag("no-publish", values.boolean, "Evaluate, but write no Node."),
    flags.flag("resync-period", parse_duration, "Time between resyncs (1h); 0 is never.", metavar="DURATION"),
    flags.flag("nfd-api-parallelism", values.integer, "Maximum concurrent Node updates (10).", metavar="N"),
    flags.flag("informer-page-size", values.integer, "NodeFeatures in each page of a list (20).", metavar="N"),
]


def master_command(function: Callable[..., None]) -> click.Command:
    for declare in reversed(_FLAGS):
        function = declare(function)
    return flags.command("nfd-master", drop_empty_arguments=True)(function)


def read_arguments(arguments: list[str]) -> dict[str, Any]:
    """Parses an nfd-master command line into the `given` of `settings_from`."""
    return flags.read_arguments(master_command(lambda: None), arguments)


def settings_from(given: Mapping[str, Any], layers: Iterable[Tree], namespace: str) -> MasterSettings:
    """Returns the settings for those flags. `layers` are the config file and the text of -options."""
    renamed = {_ATTRIBUTE_OF_FLAG.get(name, name): value for name, value in given.items() if value is not None}
    config = read_config(
        layers, {name: value for name, value in renamed.items() if name in MasterConfig.__struct_fields__}
    )
    if config.nfd_api_parallelism <= 0:
        raise UserError(f"nfdApiParallelism must be above 0, but is {config.nfd_api_parallelism}")
    if 0 < config.resync_period < 1:
        config.resync_period = 1  # A bare `resyncPeriod: 60` is in nanoseconds, and would resync without a pause.
    instance = given["instance"]
    # The API server checks an annotation's key in lower case, so capitals work.
    if instance and not (instance.isascii() and is_dns_subdomain(f"{instance.lower()}.{names.TRACKING_NAMESPACE}")):
        raise UserError(f'-instance {quote(instance)} must be a DNS name: letters, digits, and "-" or "." between them')
    gates = given["feature_gates"]
    return MasterSettings(config, namespace, instance, not gates["DisableAutoPrefix"], gates["NodeFeatureGroupAPI"])
