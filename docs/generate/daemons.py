"""The page on the daemons, from their flags, config types and metrics."""

import ast
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec

import nfd
from docs.generate.markdown import document, table
from nfd.discovery.worker_config import WorkerConfig
from nfd.engine.config import MasterConfig
from nfd.gc.main import main as gc
from nfd.master.main import main as master
from nfd.topology_updater.config import UpdaterConfig
from nfd.topology_updater.main import main as updater
from nfd.worker.main import main as worker

_INTRODUCTION = """[Operating the daemons](../guides/operation.md) explains the syntax. Every daemon also takes
`-help`, `-version` and the [logging flags](../guides/operation.md#probes-and-logs)."""

_KLOG = "The [logging flags](../guides/operation.md#probes-and-logs), as keys."
MASTER_KEYS = {
    "denyLabelNs": "Label namespaces to deny. `*.a.io` is a suffix, and `*` is all.",
    "extraLabelNs": "Exact label namespaces to allow although they are denied or reserved.",
    "labelWhiteList": "An RE2 pattern that must be found in a label's name, after the `/`.",
    "enableTaints": "Lets rules and baselines set taints. The worker must tolerate them.",
    "startupTaints": "The keys of [taints that new Nodes register with](../guides/operation.md#new-nodes).",
    "noPublish": "Evaluates, but writes no Node and no Event.",
    "resyncPeriod": "The time between resyncs of all Nodes. It is at least `1s`, and 0 means never.",
    "nfdApiParallelism": "The maximum number of concurrent Node updates.",
    "informerPageSize": "The NodeFeatures in each page of a list, which is in memory whole. 0 means one page.",
    "leaderElection.leaseDuration": "How long a standby waits for a silent leader.",
    "leaderElection.renewDeadline": "How long a leader tries to renew its Lease before it stops writing.",
    "leaderElection.retryPeriod": "The time between attempts to acquire or renew the Lease.",
    "restrictions.disableLabels": "Sets no labels.",
    "restrictions.disableAnnotations": "Sets no annotations.",
    "restrictions.disableExtendedResources": "Sets no extended resources.",
    "restrictions.denyNodeFeatureLabels": "Takes `spec.labels` only from the worker's own NodeFeature.",
    "restrictions.allowOverwrite": (
        "If false, a key that somebody else has set is neither changed nor owned. If unset, rules and the"
        " master's own namespace overwrite such keys, and NodeFeatures of other namespaces do not."
    ),
    "restrictions.nodeFeatureNamespaceSelector": "A label selector on namespaces. NodeFeatures elsewhere are ignored, "
    "even in the master's own namespace, with one warning for each namespace.",
    "safety.gracePeriod": "How long labels [outlast the loss of their source](../guides/holds.md).",
    "safety.holdBrokenRules": "Holds the keys of a rule while it is [broken](../guides/holds.md).",
    "safety.holdInUse": "Holds a declared change while [a workload uses the key](../guides/holds.md#keys-in-use).",
    "safety.allowRemoval": "Shell patterns of keys that neither use nor the budget holds.",
    "safety.operatorLabels": "Labels that [an operator reads](../guides/holds.md#keys-in-use). A list replaces "
    "the default.",
    "safety.removalBudget": "[The removal budget](../guides/holds.md#the-removal-budget), in Nodes or as a percentage.",
    "safety.removalWindow": "The time over which that budget counts.",
    "klog": _KLOG,
}
WORKER_KEYS = {
    "core.sleepInterval": "The time between passes. It is at least `1s`, and `0s` means no periodic pass.",
    "core.featureSources": "Read from left to right: `all` adds every source but `fake`, `name` adds one, and `-name` "
    "removes one.",
    "core.labelSources": "The sources that give labels, in the same form.",
    "core.sources": "The deprecated name of `labelSources`.",
    "core.labelWhiteList": "An RE2 pattern that must be found in a label's name, after the `/`.",
    "core.noPublish": "Discovers, and uses no cluster.",
    "core.noPublishFeatures": "Features to leave out of the object, such as `pci.device` or `kernel.*`. Labels and "
    "custom rules still see them.",
    "core.ownerRefs": "The object's owners, of `node`, `pod` and `ds`. Kubernetes deletes it once all are gone.",
    "core.noOwnerRefs": "The deprecated form of `ownerRefs: []`.",
    "core.shareFeatures": "Stores large features [once for all nodes](../guides/sharing.md).",
    "core.deviceEvents": "Starts a pass when the kernel [announces a device](../guides/operation.md#the-worker).",
    "core.podInterfaces.maxDelay": "How long a change of only pods' interfaces may wait. `0s` publishes each.",
    "core.podInterfaces.patterns": "The names of pods' network interfaces, as globs.",
    "core.klog": _KLOG,
    "sources.cpu.cpuid.attributeBlacklist": "The CPU flags that get no label.",
    "sources.cpu.cpuid.attributeWhitelist": "If it is not empty, the only CPU flags that get a label.",
    "sources.hardware.bootParameters": "The kernel parameters that are published, and kept in a snapshot.",
    "sources.hardware.faults.window": "The time over which errors count towards "
    "[a fault](../guides/hardware.md#faults), and "
    "for which it outlasts the last of them.",
    "sources.hardware.faults.maxLinkDowns": "How often a link may go down within the window.",
    "sources.hardware.faults.maxSymbolErrors": "The symbol errors that an RDMA port may have within the window.",
    "sources.hardware.faults.maxLinkIntegrityErrors": "The same for its link integrity errors.",
    "sources.hardware.faults.maxBufferOverruns": "The same for its excessive buffer overruns.",
    "sources.hardware.faults.maxCorrectedPcieErrors": "The corrected errors that a PCI function may have within the "
    "window.",
    "sources.hardware.faults.maxNonFatalPcieErrors": "The non-fatal errors that it may have since boot.",
    "sources.hardware.faults.maxFatalPcieErrors": "The fatal errors that it may have since boot.",
    "sources.hardware.faults.maxCorrectedMemoryErrors": "The corrected errors that a memory controller may have within "
    "the window.",
    "sources.hardware.faults.maxUncorrectedMemoryErrors": "The uncorrected errors that it may have since boot.",
    "sources.hardware.lldp.enable": "Listens to [the switches](../guides/operation.md#switches).",
    "sources.hardware.lldp.interfaces": "Where it listens, as globs. The default is every physical Ethernet interface.",
    "sources.kernel.kconfigFile": "A kernel config to try before `/proc/config.gz` and the usual places in `/usr/src`, "
    "`/usr/lib`, `/lib/modules` and `/boot`. A warning says if it is missing, or if no config is found at all.",
    "sources.kernel.configOpts": "The kernel options that get a label.",
    "sources.pci.deviceClassWhitelist": "Devices whose class starts with one of these get a label.",
    "sources.pci.deviceLabelFields": "The parts of that label, of `class`, `vendor`, `device`, `subsystem_vendor` and "
    "`subsystem_device`, always in this order. The default is `class` and `vendor`.",
    "sources.usb.deviceClassWhitelist": "Devices whose class starts with one of these get a label.",
    "sources.usb.deviceLabelFields": "The parts of that label, of `class`, `vendor`, `device` and `serial`. The "
    "default is the first three.",
    "sources.fake": "What the source `fake` reports for tests: `labels`, `flagFeatures`, `attributeFeatures` and "
    "`instanceFeatures`.",
    "sources.custom": "[Rules that run on the node](discovery.md#custom-rules).",
}
UPDATER_KEYS = {
    "excludeList": "For each node's name, or `*`, the resources to [leave out](../guides/topology.md#config-file).",
    "podExclude": "The pods to leave out, each with a `namespacePattern` and a `namePattern`.",
}
DAEMONS = [
    (master, MasterConfig(), MASTER_KEYS),
    (worker, WorkerConfig(), WORKER_KEYS),
    (updater, UpdaterConfig(), UPDATER_KEYS),
    (gc, None, {}),
]
_DURATION_KEYS = ("Period", "Duration", "Deadline", "Window", "window", "Interval", "Delay")
_METRIC_TYPES = {"Counter": "counter", "Gauge": "gauge", "GaugeMetricFamily": "gauge", "Histogram": "histogram"}


def page() -> str:
    blocks = [_INTRODUCTION]
    for command, config, meanings in DAEMONS:
        blocks += [f"## {command.name}", table(("Flag", "Meaning"), _flags(command))]
        if config:
            rows = [(f"`{key}`", _default(key, value), meanings[key]) for key, value in config_keys(config, meanings)]
            blocks.append(table(("Config key", "Default", "Meaning"), rows))
    build_info = "Each daemon also has the gauge `nfd_<daemon>_build_info{version}`, whose value is its start time."
    blocks += ["## Metrics", build_info, table(("Metric", "Type", "Meaning"), sorted(metrics()))]
    return document("Flags, config keys and metrics", *blocks)


def _flags(command: click.Command) -> Iterator[tuple[str, str]]:
    for option in command.params:
        record = option.get_help_record(click.Context(command))
        if record and option.name not in ("v", "version"):
            meaning, _, default = record[1].partition(" [default: ")
            meaning = meaning.replace("*", r"\*")
            yield f"`{record[0]}`", meaning + (f" The default is `{default.removesuffix(']')}`." if default else "")


def config_keys(config: msgspec.Struct, described: Iterable[str], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yields each key with its default. A section that is described as a whole counts as one key."""
    for attribute, name in zip(config.__struct_fields__, config.__struct_encode_fields__, strict=True):
        value = getattr(config, attribute)
        if isinstance(value, msgspec.Struct) and prefix + name not in described:
            yield from config_keys(value, described, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _default(key: str, value: object) -> str:
    if isinstance(value, msgspec.Struct) or not (value or value is False):
        return ""
    return f"`{value:g}s`" if key.endswith(_DURATION_KEYS) else f"`{json.dumps(msgspec.to_builtins(value))}`"


def metrics() -> Iterator[tuple[str, str, str]]:
    """Yields the metrics that the source declares. A running daemon would omit those that have no series yet."""
    for path in Path(nfd.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            match call:
                case ast.Call(ast.Attribute(attr="_counter"), [ast.Constant(name), ast.Constant(meaning)]):
                    yield f"`nfd_master_{name}_total`", "counter", meaning
                case ast.Call(ast.Name(kind), [ast.Constant(name), ast.Constant(meaning), *_]) if kind in _METRIC_TYPES:
                    labels = [each.value for part in ast.walk(call) if isinstance(part, ast.List) for each in part.elts]
                    series = f"{name}{{{','.join(labels)}}}" if labels else name
                    yield f"`{series}`", _METRIC_TYPES[kind], meaning
