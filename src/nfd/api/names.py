"""The well-known names and API paths, which are NFD's where NFD has them."""

GROUP = "nfd.k8s-sigs.io"
API_VERSION = f"{GROUP}/v1alpha1"
OPENSHIFT_API_VERSION = "nfd.openshift.io/v1alpha1"

FEATURE_NAMESPACE = "feature.node.kubernetes.io"
FEATURE_PREFIX = f"{FEATURE_NAMESPACE}/"
PROFILE_NAMESPACE = "profile.node.kubernetes.io"
TRACKING_NAMESPACE = "nfd.node.kubernetes.io"

NODE_NAME_LABEL = f"{TRACKING_NAMESPACE}/node-name"
WORKER_VERSION_ANNOTATION = f"{TRACKING_NAMESPACE}/worker.version"
WORKER_POD_UID_ANNOTATION = f"{TRACKING_NAMESPACE}/worker.pod.uid"
WORKER_SETTINGS_ANNOTATION = f"{TRACKING_NAMESPACE}/worker.settings"
WORKER_OWNERS_ANNOTATION = f"{TRACKING_NAMESPACE}/worker.owners"
CONTROL_PLANE_LABELS = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"
HISTORY_ANNOTATION = f"{TRACKING_NAMESPACE}/history"

RULE_MATCHED = "rule.matched"
NODE_LABEL_FEATURE = "node.label"
NODE_ALLOCATABLE_FEATURE = "node.allocatable"
NODE_DEVICE_FEATURE = "node.device"
NODE_FEATURE_NAMES = frozenset({NODE_LABEL_FEATURE, NODE_ALLOCATABLE_FEATURE, NODE_DEVICE_FEATURE})
"""The features that the master takes from Kubernetes, and not from NodeFeatures."""
LEASE_NAME = "nfd-master.nfd.kubernetes.io"
CONFIG_DIRECTORY = "/etc/kubernetes/node-feature-discovery"

FEATURE_GATES = {"NodeFeatureAPI": True, "NodeFeatureGroupAPI": False, "DisableAutoPrefix": False}
LOCKED_FEATURE_GATES = frozenset({"NodeFeatureAPI"})

NODES = "/api/v1/nodes"
NAMESPACES = "/api/v1/namespaces"
PODS = "/api/v1/pods"
DAEMON_SETS = "/apis/apps/v1/daemonsets"
RESOURCE_SLICES = "/apis/resource.k8s.io/v1/resourceslices"
NODE_FEATURES = f"/apis/{API_VERSION}/nodefeatures"
NODE_FEATURE_RULES = f"/apis/{API_VERSION}/nodefeaturerules"
NODE_FEATURE_GROUPS = f"/apis/{API_VERSION}/nodefeaturegroups"

BASELINE_GROUP = "pynfd.dev"
BASELINE_API_VERSION = f"{BASELINE_GROUP}/v1alpha1"
NODE_BASELINES = f"/apis/{BASELINE_API_VERSION}/nodebaselines"
BASELINE_CONDITION = "HardwareBaseline"

TOPOLOGY_GROUP = "topology.node.k8s.io"
TOPOLOGY_API_VERSION = f"{TOPOLOGY_GROUP}/v1alpha2"
TOPOLOGIES = f"/apis/{TOPOLOGY_API_VERSION}/noderesourcetopologies"


def in_namespace(collection: str, namespace: str) -> str:
    """Returns the path of a collection within one namespace."""
    base, _, plural = collection.rpartition("/")
    return f"{base}/namespaces/{namespace}/{plural}"
