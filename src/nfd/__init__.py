"""pynfd: node feature discovery and NUMA topology for Kubernetes."""

__version__ = "0.1.0"
VERSION = f"v{__version__}"
