"""Renderers that turn typed results into text or HTML for people."""
