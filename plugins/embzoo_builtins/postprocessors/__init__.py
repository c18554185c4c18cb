"""Stages that change finished vectors."""
