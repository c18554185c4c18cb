"""The spec language: its grammar, and the planner that gives it meaning."""
