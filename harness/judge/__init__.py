"""Pure functions from what workers observed to statuses and modes."""
