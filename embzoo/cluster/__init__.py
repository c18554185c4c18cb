"""Runs tasks on the workers of a Dask scheduler, over a shared file system."""
