"""One module a source. Each lists its `FEATURES`: what they can hold, how they are read, which labels they give."""
