"""Where the right answers come from."""
