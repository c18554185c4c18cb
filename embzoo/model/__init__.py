"""Finished vectors, and the questions that they answer."""
