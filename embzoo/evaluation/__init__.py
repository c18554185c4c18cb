"""Scores models on test sets. It knows no task and no set by name."""
