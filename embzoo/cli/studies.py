"""Commands that study a corpus through its models."""

import typer

app = typer.Typer()
