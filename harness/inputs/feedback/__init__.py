"""Streams: the graph and its reference each run on their own state, and the error is followed as it grows."""
