"""Commands that move labels in and out of the store."""
