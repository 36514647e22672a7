"""Automatic updates: what they may write, what has changed since the last one, and their undo safety."""
