"""Base classes and helpers for operators, panels and viewport overlays."""
