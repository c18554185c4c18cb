"""Stages that turn an association into vectors."""
