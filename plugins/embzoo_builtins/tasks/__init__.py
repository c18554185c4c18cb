"""The built-in evaluation tasks and the test sets known by name."""
