"""Dissolve: whatever hides a character opens up, with a noisy, glowing edge."""
