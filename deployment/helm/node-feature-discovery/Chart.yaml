apiVersion: v2
# The name is part of every object's name and selector. Under another, an upgrade from NFD would replace them all.
name: node-feature-discovery
description: pynfd, a drop-in replacement for Node Feature Discovery that labels nodes by their hardware
type: application
version: 0.2.0
appVersion: v0.2.0
keywords: [feature-discovery, node-labels, numa]
