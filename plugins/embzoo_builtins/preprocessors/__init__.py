"""Stages between the text and its pairs."""
