"""pynfd: node feature discovery and NUMA topology for Kubernetes."""

__version__ = "0.2.0"
VERSION = f"v{__version__}"
