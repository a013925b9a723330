"""Defines the deployer's settings, and reads the files that configure the scheduler plugin and RTE."""

import logging
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec

from nfd.deployer.images import Images
from nfd.deployer.platforms import Platform
from nfd.formats import yaml
from nfd.formats.binding import Note, Read, bind
from nfd.formats.errors import FormatError, InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.topology.fingerprint import EXCLUSIVE_PODS
from nfd.topology.scheduler import FIXED_METHODS

T = TypeVar("T")

_RESYNC_SECONDS = 5

_log = logging.getLogger(__name__)


def _one_of(setting: str, *choices: str) -> Read:
    def read(tree: yaml.Tree) -> str | None:
        value = bind(tree, str)
        if value and value not in choices:
            raise tree.error(f"unsupported {setting}: {value[:100]}; use one of {', '.join(choices)}")
        return value or None

    return Read(read)


_RESYNC_METHODS = _one_of("cacheResyncMethod", "Autodetect", "All", "OnlyExclusiveResources")
_DETECT_MODES = _one_of("foreignPodsDetectMode", "OnlyExclusiveResources", "All", "None")
_STRATEGIES = _one_of("scoringStrategyType", "MostAllocated", "BalancedAllocation", "LeastAllocated", "LeastNUMANodes")


class Cache(msgspec.Struct, rename="camel", omit_defaults=True):
    resync_method: Annotated[str | None, _RESYNC_METHODS] = None
    foreign_pods_detect: Annotated[str | None, _DETECT_MODES] = None
    informer_mode: Annotated[str | None, _one_of("cacheInformerMode", "Shared", "Dedicated")] = None
    resync_scope: Annotated[str | None, _one_of("cacheResyncScope", "OnlyResources", "All")] = None


class Weight(msgspec.Struct):
    name: str = ""
    weight: int = 0


class Scoring(msgspec.Struct, omit_defaults=True):
    type: Annotated[str | None, _STRATEGIES] = None
    resources: list[Weight] = []


@dataclass(frozen=True)
class Lease:
    """Names the scheduler's leader election Lease. An empty part means the default."""

    namespace: str = ""
    name: str = ""


@dataclass(frozen=True)
class DeployerSettings:
    """Holds everything that decides which objects are rendered. The fields are named after the flags."""

    platform: Platform
    images: Images = field(default_factory=Images)
    replicas: int = 1
    pull_if_not_present: bool = False
    updater_type: str = "RTE"
    updater_sync_period: float = 10
    updater_verbose: int = 1
    updater_pfp_enable: bool = True
    updater_pfp_method: str = ""
    updater_notif_enable: bool = False
    updater_cri_hooks_enable: bool = False
    updater_custom_selinux_policy: bool | None = None
    updater_scc: str = "v2"
    rte_config: str = ""
    sched_profile_name: str = "topology-aware-scheduler"
    sched_resync_period: float | None = None
    sched_verbose: int = 4
    sched_ctrlplane_affinity: bool = True
    sched_lease: Lease = field(default_factory=Lease)
    sched_cache: Cache = field(default_factory=Cache)
    sched_scoring: Scoring = field(default_factory=Scoring)

    def __post_init__(self) -> None:
        needed = FIXED_METHODS.get(self.sched_cache.resync_method or "")
        if self.has_cache and needed and needed != self.fingerprint_method:
            raise UserError(
                f"with resyncMethod: {self.sched_cache.resync_method} and --updater-pfp-method "
                f"{self.fingerprint_method}, the scheduler would never resync a node; leave out one of them"
            )

    @property
    def has_own_image(self) -> bool:
        """Returns whether pynfd's image can be run. None is published, so the user must have built or named one."""
        return self.updater_type == "NFD" or self.images.nfd != Images.nfd

    @property
    def resync_seconds(self) -> int:
        """Returns the period of the plugin's cache. Unless it is asked for, it is off where no restarter can run."""
        if self.sched_resync_period is not None:
            return int(self.sched_resync_period)
        return _RESYNC_SECONDS if self.has_own_image or self.sched_cache != Cache() else 0

    @property
    def has_cache(self) -> bool:
        return self.resync_seconds > 0

    @property
    def has_restarter(self) -> bool:
        return self.has_cache and self.has_own_image

    @property
    def fingerprint_method(self) -> str:
        """Returns the updater's method. By default it leaves out ordinary pods, which stall a resync while Pending."""
        return self.updater_pfp_method or FIXED_METHODS.get(self.sched_cache.resync_method or "", EXCLUSIVE_PODS)

    def image_fields(self, image: str) -> dict[str, Any]:
        return {"image": image, "imagePullPolicy": "IfNotPresent" if self.pull_if_not_present else "Always"}


def parse_lease(text: str) -> Lease:
    namespace, _, name = text.rpartition("/")
    if not all(is_dns_subdomain(part) for part in (namespace, name) if part):
        raise FormatError(f"malformed leader election resource: {quote(text)}; expected NAME or NAMESPACE/NAME")
    return Lease(namespace, name)


def read_parameters(path: str, kind: type[T]) -> T:
    tree = yaml.parse_one(yaml.read_file(path), path) if path else None
    notes: list[Note] = []
    parameters = bind(tree, kind, notes=notes) if tree else kind()
    for note in notes:
        _log.warning(note.tree.error(note.full_message))
    return parameters


def read_rte_config(path: str) -> str:
    try:
        return yaml.read_file(path).decode() if path else ""
    except UnicodeDecodeError as error:
        raise InputError(path, f"{error.reason}; save the file as UTF-8") from None
