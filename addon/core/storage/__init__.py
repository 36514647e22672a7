"""Data that Sightline stores in a .blend, and its ownership."""
