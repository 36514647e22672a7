"""Code that all effects share. No module here imports an effect."""
