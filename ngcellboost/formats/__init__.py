"""The files that users bring and want back."""
