"""Structure detection from the shapes of cells, as functions on arrays. No I/O."""
