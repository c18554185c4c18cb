"""What the shell offers after Tab."""

from contextlib import suppress

import typer

import embzoo
from embzoo.errors import EmbzooError


def models(ctx: typer.Context, incomplete: str) -> list[str]:
    """Names and `latest`; ids only once one is begun, as there may be thousands."""
    with suppress(EmbzooError, OSError):
        store = embzoo.Registry(ctx.params.get("registry"))
        return ["latest", *store.names(), *(store.ids() if incomplete else ())]
    return []
