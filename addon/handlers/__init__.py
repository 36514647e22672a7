"""Application handlers. Each module maps event names to functions in `HANDLERS`."""
