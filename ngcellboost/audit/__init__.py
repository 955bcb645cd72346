"""Sampling and statistics as functions on arrays. Nothing here reads or writes a file."""
