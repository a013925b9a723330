"""Talking to an API server: client, list-and-watch store, work queue and Lease. Nothing here knows NFD."""
