"""Wall Slice: what crosses a wall draws its outline there, as ink that spreads and fades."""
