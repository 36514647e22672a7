"""Portal: a box, or any window, whose faces look into different worlds."""
