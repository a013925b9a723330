"""Parsers for the small formats of Kubernetes and Go. This package is independent of NFD."""
