"""Commands that check and tidy the registry."""

import typer

app = typer.Typer()
