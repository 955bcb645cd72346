"""Take a counterstain to somata, structure classifiers, maps and explanations."""
