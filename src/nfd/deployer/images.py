"""Chooses the images that the deployer installs, from its defaults and the environment."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from nfd import VERSION

SCHEDULER_RELEASE = (1, 34)  # The Kubernetes release that the default scheduler image is built from.

VARIABLES = {
    "scheduler": "TAS_SCHEDULER_PLUGIN_IMAGE",
    "rte": "TAS_RESOURCE_EXPORTER_IMAGE",
    "pause": "TAS_PAUSE_IMAGE",
    "nfd": "TAS_NODE_FEATURE_DISCOVERY_IMAGE",
}

_RTE = "quay.io/k8stopologyawareschedwg/resource-topology-exporter"
_RTE_DIGEST = "sha256:6e9b01d6b18a38909d523082a06f1a626161f58c72fd0a8f17db2dae9f5e14c3"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Images:
    scheduler: str = "registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7"
    rte: str = f"{_RTE}:v0.19.3"
    pause: str = "registry.k8s.io/pause:3.10"
    nfd: str = f"localhost/pynfd:{VERSION}"

    def used_with(self, updater_type: str) -> list[str]:
        """Returns the names of the fields that an installation uses, the updater's first."""
        if updater_type == "NFD":
            return ["nfd", "scheduler"]
        for_restarter = ["nfd"] if self.nfd != Images.nfd else []
        return ["rte", "scheduler", "pause", *for_restarter]


def choose_images(environment: Mapping[str, str], updater_type: str, *, by_digest: bool = False) -> Images:
    given = {name: environment[variable] for name, variable in VARIABLES.items() if environment.get(variable)}
    if not by_digest and "TAS_IMAGES_USE_SHA" not in environment:
        return Images(**given)
    given.setdefault("rte", f"{_RTE}@{_RTE_DIGEST}")
    images = Images(**given)
    for name in images.used_with(updater_type):
        if "@" not in (image := getattr(images, name)):
            _log.warning(f"no digest is known for {image}; give one in {VARIABLES[name]}")
    return images
