"""nfd-gc: it deletes the NodeFeatures and NodeResourceTopologies of Nodes that are gone."""
