"""Image files, and renders in a separate process."""
