"""Reading and editing scenes, objects and animation."""
