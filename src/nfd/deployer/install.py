"""Renders, deploys and removes the components. `deploy` and `remove` are idempotent."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

from nfd.api import names
from nfd.api.crds import topology_crd
from nfd.deployer import openshift, platforms
from nfd.deployer.cluster import Cluster
from nfd.deployer.fingerprints import require_usable_fingerprints, running_updaters
from nfd.deployer.images import SCHEDULER_RELEASE, VARIABLES, Images
from nfd.deployer.objects import Json, title
from nfd.deployer.scheduler import POD_GROUP_CRD, cache_warnings, pod_group_controller, scheduler_objects
from nfd.deployer.settings import Cache, DeployerSettings
from nfd.deployer.updaters import updater_objects
from nfd.deployer.waiting import WORKLOADS, Waiter
from nfd.formats.errors import UserError

CREATED_BY = {f"{names.TRACKING_NAMESPACE}/created-by": "nfd-deployer"}

API, UPDATER, SCHEDULER = "api", "topology-updater", "scheduler-plugin"
_RENDERERS: dict[str, Callable[[DeployerSettings], list[Json]]] = {
    API: lambda _: [topology_crd()],
    UPDATER: updater_objects,
    SCHEDULER: scheduler_objects,
}
COMPONENTS = tuple(_RENDERERS)

_CRD = "CustomResourceDefinition"

# A Namespace is not deleted while it contains one of these, apart from what the cluster puts into every Namespace.
_USER_CONTENT = [
    *(f"/api/v1/{plural}" for plural in ("pods", "services", "persistentvolumeclaims", "configmaps", "secrets")),
    *(f"/apis/apps/v1/{plural}" for plural in ("daemonsets", "deployments", "statefulsets")),
    *(f"/apis/batch/v1/{plural}" for plural in ("jobs", "cronjobs")),
    names.NODE_FEATURES,
    names.NODE_FEATURE_GROUPS,
]
_BUILT_IN_CONTENT = ("kube-root-ca.crt", "openshift-service-ca.crt")

_log = logging.getLogger(__name__)


def render(settings: DeployerSettings, components: Sequence[str] = COMPONENTS) -> list[Json]:
    """Returns the components' objects, in an order that can be applied in one pass."""
    return [item for component in components for item in _RENDERERS[component](settings)]


def _is_owned(stored: Json) -> bool:
    annotations = stored["metadata"].get("annotations", {})
    return CREATED_BY.items() <= annotations.items() or _go_deployer_manager(stored) is not None


def _go_deployer_manager(stored: Json) -> str | None:
    """Returns the Go deployer's field manager, if it wrote the object. That program sets no label or annotation."""
    managers = (entry.get("manager", "") for entry in stored["metadata"].get("managedFields", ()))
    return next((manager for manager in managers if manager.startswith("deployer")), None)


async def deploy(waiter: Waiter, settings: DeployerSettings, components: Sequence[str], *, wait: bool) -> None:
    cluster = waiter.cluster
    if settings.replicas < 0 and SCHEDULER in components:
        settings = dataclasses.replace(settings, replicas=await platforms.count_control_plane_nodes(cluster))
    earlier = render(settings, [component for component in components if component != SCHEDULER])
    scheduler = render(settings, [SCHEDULER]) if SCHEDULER in components else []
    if scheduler and settings.has_cache and UPDATER not in components:
        await require_usable_fingerprints(cluster, settings)
    if UPDATER in components and settings.updater_type == "NFD":
        _warn_about_nfd(settings)
    if scheduler:
        await _warn_about_scheduler(cluster, settings)
    await _apply_all(waiter, earlier)
    timeout = await _wait_for_updaters(waiter, settings) if scheduler else None
    await _apply_all(waiter, scheduler)
    if wait and timeout:
        raise timeout
    for item in earlier + scheduler:
        if wait and item["kind"] in WORKLOADS:
            await waiter.until_ready(item)


async def _apply_all(waiter: Waiter, items: list[Json]) -> None:
    cluster = waiter.cluster
    for item in items:
        if (stored := await cluster.find(item)) and "deletionTimestamp" in stored["metadata"]:
            await waiter.until_gone(item)
            stored = None
        _log.info(await _apply(cluster, item, stored))
        if item["kind"] == _CRD:
            await waiter.until_ready(item)


async def _wait_for_updaters(waiter: Waiter, settings: DeployerSettings) -> UserError | None:
    """Waits until the updaters, if they are installed, have published. Returns the error of a wait that ran out.

    The plugin's cache never learns of an object that appears after the scheduler has started.
    """
    [daemon_set] = [item for item in updater_objects(settings) if item["kind"] == "DaemonSet"]
    try:
        if await waiter.cluster.find(daemon_set):
            await waiter.until_ready(daemon_set)
    except UserError as error:
        needs_hand = settings.has_cache and not settings.has_restarter
        advice = "; restart it once they are ready, or it does not check their nodes" if needs_hand else ""
        _log.warning(f"{error}. Deploying the scheduler without waiting for the updaters{advice}")
        return error
    return None


async def _apply(cluster: Cluster, item: Json, stored: Json | None) -> str:
    """Applies the object, and returns the line to log."""
    if not stored or _is_owned(stored):
        metadata = item["metadata"]
        item = item | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | CREATED_BY}}
    elif _is_reusable(stored):
        return f"found {title(item)}"
    try:
        if stored and (manager := _go_deployer_manager(stored)):
            await cluster.take_over(stored, manager, CREATED_BY)
        applied = await cluster.apply(item)
    except UserError as error:
        raise UserError(f"cannot apply {title(item)}: {error}") from None
    if not stored:
        return f"created {title(item)}"
    changed = _comparable(applied) != _comparable(stored)
    return f"{'updated' if changed else 'unchanged'} {title(item)}"


def _is_reusable(stored: Json) -> bool:
    """Returns whether an unmanaged object is a Namespace or CRD that can be shared without changing it."""
    if stored["kind"] != _CRD:
        return bool(stored["kind"] == "Namespace")
    served = [
        f"{names.TOPOLOGY_GROUP}/{version['name']}" for version in stored["spec"]["versions"] if version["served"]
    ]
    return names.TOPOLOGY_API_VERSION in served


def _comparable(stored: Json) -> Json:
    return stored | {"status": None, "metadata": [stored["metadata"].get(key) for key in ("labels", "annotations")]}


def _warn_about_nfd(settings: DeployerSettings) -> None:
    if settings.images.nfd == Images.nfd and not settings.pull_if_not_present:
        _log.warning(
            f"{Images.nfd} is in no registry: name your image in {VARIABLES['nfd']}, "
            "or load it onto the nodes and pass --pull-if-not-present"
        )
    if settings.platform.kind != platforms.KUBERNETES:
        _log.warning(f"on {settings.platform.kind}, the NFD updater needs a security context constraint of your own")


async def _warn_about_scheduler(cluster: Cluster, settings: DeployerSettings) -> None:
    for warning in cache_warnings(settings):
        _log.warning(warning)
    if settings.sched_resync_period is None and not settings.has_cache:
        _log.info(f"the scheduler's cache is off: it needs a restarter, whose image is named in {VARIABLES['nfd']}")
    version = await platforms.server_version(cluster)
    if settings.images.scheduler == Images.scheduler and platforms.release(version) != SCHEDULER_RELEASE:
        _log.warning(
            f"the scheduler is built for Kubernetes {'.'.join(map(str, SCHEDULER_RELEASE))}, but the server is "
            f"{version}: name a matching image in {VARIABLES['scheduler']}"
        )
    if settings.sched_ctrlplane_affinity and not await cluster.node_names(platforms.CONTROL_PLANE_LABEL):
        _log.warning(
            f"no node has the label {platforms.CONTROL_PLANE_LABEL}, so the scheduler's pod is unschedulable: "
            "pass --sched-ctrlplane-affinity=false"
        )


async def remove(waiter: Waiter, settings: DeployerSettings, components: Sequence[str], *, wait: bool) -> None:
    """Deletes the objects that a deployer created. It continues after a failure, and raises at the end."""
    with_every_object = dataclasses.replace(
        settings,
        replicas=1,
        rte_config="any",
        updater_custom_selinux_policy=True,
        sched_resync_period=1,
        sched_cache=Cache(),
        images=Images(nfd="any"),
    )
    legacy = pod_group_controller(settings) if SCHEDULER in components else []
    failures = 0
    for item in [*legacy, *reversed(render(with_every_object, components))]:
        try:
            deleted = await _delete(waiter.cluster, settings, item, by_name=item in legacy)
            if deleted and (item["kind"] == _CRD or (wait and item["kind"] in (*WORKLOADS, "Namespace"))):
                await waiter.until_gone(item)
        except UserError as error:
            _log.warning(f"cannot remove {title(item)}: {error}")
            failures += 1
    if failures:
        raise UserError(f"could not remove {failures} of the objects")


async def _delete(cluster: Cluster, settings: DeployerSettings, item: Json, *, by_name: bool) -> bool:
    if not (stored := await cluster.find(item)):
        return False
    if not by_name and not _is_owned(stored):
        _log.info(f"kept {title(item)}: the deployer did not create it")
        return False
    if reason := await _why_keep(cluster, settings, item):
        _log.info(f"kept {title(item)}: {reason}")
        return False
    await cluster.delete(stored)
    _log.info(f"deleted {title(item)}")
    return True


async def _why_keep(cluster: Cluster, settings: DeployerSettings, item: Json) -> str | None:
    """Returns the harm that deleting one of the deployer's own objects would do, if there is any."""
    if item["kind"] == "MachineConfig" and not openshift.installs_policy(settings):
        return "deleting it reboots every worker; pass --updater-custom-selinux-policy to do so"
    if title(item) == title(topology_crd()) and (updaters := await running_updaters(cluster)):
        return f"{min(updaters)} still publishes its objects"
    content = await _unmanaged_content(cluster, item)
    return f"it holds {content}" if content else None


async def _unmanaged_content(cluster: Cluster, item: Json) -> str | None:
    """Returns the name of an unmanaged object that would be deleted along with this one, if there is any."""
    name = item["metadata"]["name"]
    collections = []
    if item["kind"] == "Namespace":
        collections = [names.in_namespace(collection, name) for collection in _USER_CONTENT]
    elif name == POD_GROUP_CRD:
        collections = ["/apis/scheduling.sigs.k8s.io/v1alpha1/podgroups"]
    for collection in collections:
        plural = collection.rpartition("/")[2]
        for content in await cluster.items(collection):
            metadata = content["metadata"]
            is_dependent = plural in ("pods", "secrets") and "ownerReferences" in metadata
            is_built_in = metadata["name"] in _BUILT_IN_CONTENT
            if not (is_dependent or is_built_in or "deletionTimestamp" in metadata or _is_owned(content)):
                return f"{plural}/{metadata['name']}"
    return None
