"""Operators and panels. They import the API inside their methods, which keeps registration fast."""
