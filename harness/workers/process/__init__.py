"""The life of a worker and of its jobs, and what crosses between processes."""
