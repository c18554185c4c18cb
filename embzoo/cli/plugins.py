"""Commands for plugin authors."""

import typer

app = typer.Typer()
