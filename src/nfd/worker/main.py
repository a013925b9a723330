"""The command line of nfd-worker."""

from typing import Any

from nfd import VERSION
from nfd.api import names
from nfd.daemon import flags, klog, log, serve, values
from nfd.daemon.config import read_layers
from nfd.daemon.readiness import Readiness
from nfd.discovery.worker_config import load_config, validate_owners
from nfd.host.locate import open_host
from nfd.kube.client import Client
from nfd.kube.config import load_in_cluster_or_file
from nfd.worker import identity, run
from nfd.worker.discovery_runner import DiscoveryRunner

_CONFIG = f"{names.CONFIG_DIRECTORY}/nfd-worker.conf"


@flags.command("nfd-worker")
@flags.flag("config", str, "The configuration; a missing file means the defaults.", default=_CONFIG, metavar="FILE")
@flags.flag("options", str, "Configuration that overrides the file.", default="", metavar="YAML")
@flags.flag("kubeconfig", str, "The cluster, if not the pod's own.", default="", metavar="FILE")
@flags.flag("host-root", str, "A host's root directory or a snapshot, instead of this machine.", metavar="PATH")
@flags.flag("port", values.port, "For /healthz, /readyz and /metrics.", default="8080", metavar="PORT")
@flags.flag("oneshot", values.boolean, "Discover and publish once, then exit.")
@flags.flag("no-publish", values.boolean, "Discover, and use no cluster. -v 1 shows the labels.")
@flags.flag("feature-sources", values.comma_list, "The sources of features, such as all,-usb.", metavar="LIST")
@flags.flag("label-sources", values.comma_list, "The sources of labels.", metavar="LIST")
@flags.flag("no-publish-features", values.comma_list, "Features to leave out, such as kernel.*.", metavar="LIST")
@flags.flag(
    "owner-refs",
    lambda text: validate_owners(values.comma_list(text)),
    "The NodeFeature's owners, of node, pod and ds. [default: pod,ds]",
    metavar="LIST",
)
@flags.flag("no-owner-refs", values.boolean, "Deprecated: the same as -owner-refs=.")
@flags.feature_gates(names.FEATURE_GATES, names.LOCKED_FEATURE_GATES)
def main(
    config: str,
    options: str,
    kubeconfig: str,
    host_root: str | None,
    port: int,
    oneshot: bool | None,
    feature_gates: dict[str, bool],  # None concerns the worker, but manifests pass them.
    logging_flags: dict[str, Any],
    **core_flags: object,
) -> None:
    """Discover this node's features and labels, and keep them in its NodeFeature.

    Example: nfd-worker -oneshot -no-publish -v 1
    """
    settings = load_config(read_layers(config), read_layers("", options), **core_flags)
    core = settings.core
    klog.configure(logging_flags, core.klog)
    registry = serve.new_registry("nfd_worker")
    host = open_host(host_root)
    readiness = Readiness()
    runner = DiscoveryRunner(host, settings, registry, readiness)
    destination = (
        None
        if core.no_publish
        else run.Destination(Client(load_in_cluster_or_file(kubeconfig)), identity.from_environment())
    )
    log.info("nfd-worker", version=VERSION, node=host.node_name, publishing=not core.no_publish)
    if oneshot:
        serve.run(lambda: run.once(runner, destination, settings))
    else:
        serve.run(
            lambda: run.run_forever(runner, destination, settings, readiness), serve.listen(port), registry, readiness
        )
