"""Patching the user's materials."""
