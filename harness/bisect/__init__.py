"""Find the release at which one cell changes."""
