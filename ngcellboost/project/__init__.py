"""The project folder: settings, brains, detections and detector generations."""
