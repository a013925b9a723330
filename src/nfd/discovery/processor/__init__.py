"""From a processor's raw words to flags and a model, by architecture."""
