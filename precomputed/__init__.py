"""Neuroglancer's side: volumes, pyramids, annotation layers and viewer states."""
