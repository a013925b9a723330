"""Checks a machine against the compatibility spec that is attached to an image."""
