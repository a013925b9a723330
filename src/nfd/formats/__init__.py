"""The small formats of Kubernetes and Go. Nothing here knows NFD."""
