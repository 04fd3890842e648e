"""Where graphs come from: an exporter, a host that runs its own graph, or a file."""
