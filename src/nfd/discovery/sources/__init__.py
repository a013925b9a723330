"""Each module is one feature source. Its `FEATURES` say how each feature is read and which labels it makes."""
