"""Commands that take a brain from its sections to a table of cells."""
