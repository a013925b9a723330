"""The flags that all of `nfd deployer` shares. As in the Go deployer, they go before or after the command."""

import dataclasses
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from nfd.cli.pflag import PflagCommand
from nfd.daemon.values import integer
from nfd.deployer.platforms import parse_platform
from nfd.deployer.settings import Cache, DeployerSettings, Scoring, parse_lease, read_parameters, read_rte_config
from nfd.formats.duration import format_duration, parse_duration
from nfd.formats.errors import FormatError, UserError, quote
from nfd.topology.fingerprint import METHODS

_DEFAULTS = {each.name: each.default for each in dataclasses.fields(DeployerSettings)}
_DEFAULTS |= {"verbose": 1, "wait_interval": 2, "wait_timeout": 120}


class _Value(click.Option):
    """An option that stays text until `shared_values` parses the occurrence that counts."""

    def __init__(self, names: str, metavar: str, parse: Callable[[str], Any], help: str) -> None:
        super().__init__(names.split(), metavar=metavar, help=help)
        self.parse = parse
        if (default := _DEFAULTS.get(str(self.name), dataclasses.MISSING)) not in (dataclasses.MISSING, "", None):
            self.help = f"{help} [default: {format_duration(default) if metavar == 'DURATION' else default}]"


class Switch(click.Option):
    """A boolean, which `DeployerCommand` also takes as --name=false."""

    def __init__(self, names: str, help: str) -> None:
        *short, long = names.split()
        super().__init__([*short, f"{long}/--no-{long[2:]}"], help=help)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return ", ".join(self.opts), f"{self.help}{' [default: true]' if _DEFAULTS.get(str(self.name)) else ''}"


def _one_of(message: str, *choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise FormatError(f"{message.format(quote(text))}; use {' or '.join(choices)}")
        return text

    return parse


def _positive_duration(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise FormatError(f"{text} is not above 0")
    return seconds


SHARED: list[click.Option] = [
    _Value("--kubeconfig", "FILE", str, "Default: $KUBECONFIG, else ~/.kube/config."),
    _Value("--context", "NAME", str, "The kubeconfig's context to use."),
    _Value(
        "-P --platform",
        "KIND:VERSION",
        lambda text: parse_platform(text) if text else None,
        "kubernetes, openshift or hypershift. Default: detected.",
    ),
    _Value("-R --replicas", "N", integer, "The scheduler's replicas. Negative: one for each control-plane node."),
    _Value("-v --verbose", "N", integer, "0 logs only warnings."),
    _Value("-E --wait-interval", "DURATION", _positive_duration, "Time between two polls of an object."),
    _Value("-T --wait-timeout", "DURATION", parse_duration, "Longest wait for each object."),
    Switch("--pull-if-not-present", "Use that pull policy, not Always."),
    _Value("--updater-type", "RTE|NFD", _one_of("{} is invalid updater type", "RTE", "NFD"), "NFD is pynfd's."),
    _Value("--updater-sync-period", "DURATION", parse_duration, "Time between two scans; 0 for no timer."),
    _Value("--updater-verbose", "N", integer, "The updater's -v."),
    Switch("--updater-pfp-enable", "Publish the pods' fingerprint, which the scheduler's cache needs."),
    _Value(
        "--updater-pfp-method",
        "METHOD",
        _one_of("{} is invalid fingerprint method", *METHODS),
        f"{' or '.join(METHODS)}. Default: the latter, unless resyncMethod is All.",
    ),
    Switch("--updater-notif-enable", "RTE: scan when /run/rte/notify is touched."),
    _Value("--rte-config-file rte_config", "FILE", read_rte_config, "RTE: its configuration."),
    Switch("--updater-cri-hooks-enable", "RTE on OpenShift: install a hook that touches that file."),
    Switch(
        "--updater-custom-selinux-policy",
        "RTE on OpenShift: install a policy, which reboots the workers. Default: only with SCC v1 or the hook.",
    ),
    _Value("--updater-scc", "v1|v2", _one_of("SCC version {} is invalid", "v1", "v2"), "RTE on OpenShift: its SCC."),
    _Value("--sched-profile-name", "NAME", str, "The schedulerName that pods use."),
    _Value(
        "--sched-resync-period",
        "DURATION",
        parse_duration,
        "The scheduler cache's period; 0 for no cache. Default: 5s with pynfd's image, else 0.",
    ),
    _Value("--sched-verbose", "N", integer, "The scheduler's -v."),
    Switch("--sched-ctrlplane-affinity", "Run the scheduler on a control-plane node."),
    _Value(
        "--sched-leader-elect-resource sched_lease",
        "[NAMESPACE/]NAME",
        parse_lease,
        "Its Lease. Default: nrtmatch-scheduler in its own namespace.",
    ),
    _Value(
        "--sched-cache-params-config-file sched_cache",
        "FILE",
        lambda path: read_parameters(path, Cache),
        "YAML with resyncMethod, resyncScope, foreignPodsDetect and informerMode.",
    ),
    _Value(
        "--sched-scoring-strat-config-file sched_scoring",
        "FILE",
        lambda path: read_parameters(path, Scoring),
        "YAML with type and resources.",
    ),
]


def shared_values(context: click.Context) -> dict[str, Any]:
    """Returns each flag's parsed value or default, by name. A flag after the command overrides one before it."""
    values = {name: default for name, default in _DEFAULTS.items() if default is not dataclasses.MISSING}
    for option in SHARED:
        name = str(option.name)
        levels = filter(None, (context, context.parent))
        given = [each.params[name] for each in levels if each.get_parameter_source(name) is ParameterSource.COMMANDLINE]
        try:
            if given:
                values[name] = option.parse(given[0]) if isinstance(option, _Value) else given[0]
        except FormatError as error:
            raise UserError(f"{option.opts[-1]}: {error}") from None
    return values


class DeployerCommand(PflagCommand):
    """A command that reports a usage error in one line, as the Go deployer does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise UserError(error.format_message().replace("\n", " ")) from None
