"""Data sets: the user's real inputs, recordings, and the inputs that `compare` draws."""
