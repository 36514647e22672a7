"""The public functions. Each module lists its own in `__all__`, and docs/api.md describes them."""
