"""Standing between a model and the torch calls that it makes."""
