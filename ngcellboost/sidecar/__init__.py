"""The Flask app that serves the viewer and takes verdicts."""
