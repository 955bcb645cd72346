"""Find, review and count marked neurons in whole-brain images."""
