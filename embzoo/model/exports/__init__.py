"""A model as the files that other tools read."""
