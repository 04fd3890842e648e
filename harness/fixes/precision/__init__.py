"""Making a float16 or int8 file of a graph that passed, with the fewest nodes in float32 that let it pass too."""
