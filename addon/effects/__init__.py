"""One package for each effect. Effects import `core`, and never each other."""
