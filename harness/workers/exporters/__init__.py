"""The jobs that call torch's exporters, and ORTModule."""
