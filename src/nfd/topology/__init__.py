"""NUMA zones: from sysfs and the kubelet's replies to the published object, and from that to where a pod fits."""
