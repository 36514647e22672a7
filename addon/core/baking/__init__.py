"""The bake mechanism that all effects use."""
