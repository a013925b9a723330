"""Makes the pages of docs/reference that come from the code: `python -m docs.generate`."""
