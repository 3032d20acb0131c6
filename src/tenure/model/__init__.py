"""Pure rules and the values that they work on. Nothing here does I/O or reads a clock."""
