"""Commands that bring vectors in, change them and send them out."""

import typer

app = typer.Typer()
