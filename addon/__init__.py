"""Sightline's code. docs/architecture.md has the layout and the import rules."""
