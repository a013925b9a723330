"""NodeFeature objects as the master caches them: interned feature sets, an index by node, and merging."""
