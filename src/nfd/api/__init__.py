"""The wire types and well-known names. The CRDs are generated from them; behaviour lives elsewhere."""
