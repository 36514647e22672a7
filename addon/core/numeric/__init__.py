"""Numeric code that imports no bpy."""
