"""Algorithms on triangle meshes, for curved walls and for fills. NumPy only."""
