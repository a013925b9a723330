"""Whether a machine suits an image: fetch the spec that is attached to the image, and evaluate it in full."""
