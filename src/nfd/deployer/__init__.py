"""Installs topology-aware scheduling: the NodeResourceTopology API, an updater and a second scheduler."""
