"""Node groups, and editing node trees at run time."""
