"""Lays a build out as a graph, runs it through the cache, and stores the result."""
