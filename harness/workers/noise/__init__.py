"""How far rounding, and the choices that torch leaves open, may move a right answer."""
