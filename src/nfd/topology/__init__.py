"""Builds a NodeResourceTopology from sysfs and the kubelet, and predicts from one where a pod fits."""
