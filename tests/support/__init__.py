"""Scene builders and snapshots shared by the tests."""
