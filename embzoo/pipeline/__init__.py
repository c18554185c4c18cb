"""Runs a plan and records the result."""
