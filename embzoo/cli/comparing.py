"""Commands that evaluate and compare methods."""

import typer

app = typer.Typer()
