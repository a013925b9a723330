"""The three components, in the order of their installation."""

from collections.abc import Callable, Sequence

from nfd.api.crds import topology_crd
from nfd.deployer.objects import Json
from nfd.deployer.scheduler import scheduler_objects
from nfd.deployer.settings import DeployerSettings
from nfd.deployer.updaters import updater_objects

API, UPDATER, SCHEDULER = "api", "topology-updater", "scheduler-plugin"

_OBJECTS: dict[str, Callable[[DeployerSettings], list[Json]]] = {
    API: lambda _: [topology_crd()],
    UPDATER: updater_objects,
    SCHEDULER: scheduler_objects,
}
COMPONENTS = tuple(_OBJECTS)


def render(settings: DeployerSettings, components: Sequence[str] = COMPONENTS) -> list[Json]:
    """In an order that can be applied in one pass."""
    return [item for component in components for item in _OBJECTS[component](settings)]
