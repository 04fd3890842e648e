"""Standing between an inference script and its modules or sessions."""
