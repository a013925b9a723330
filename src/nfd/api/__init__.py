"""The API types and well-known names. The CRDs are generated from these types."""
