"""Typed accessors for gaps in Blender's stubs. `Any` and `cast` are allowed in this package."""
