"""Files: the model file with its schema and migrations, and exported tables."""
