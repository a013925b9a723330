"""nfd-gc deletes the NodeFeatures and NodeResourceTopologies of Nodes that are gone."""
