"""The whole hook surface. A hook returns declarations and runs nothing."""

from typing import Any, get_args

import pluggy

from embzoo.contracts.stage import Kind

PROJECT = "embzoo"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

STAGE_HOOKS = {kind: f"embzoo_{kind}s" for kind in get_args(Kind)}
NOUNS = dict.fromkeys(STAGE_HOOKS.values(), "stage") | {
    f"embzoo_{noun}s": noun for noun in ("preset", "task", "reader", "format", "command")
}
"""What each hook declares."""


class Hooks:
    """pluggy calls a later plugin before an earlier one, and lists their results in that order."""

    @hookspec(historic=True)
    def embzoo_configure(self, manager: pluggy.PluginManager) -> None:
        """Called as the plugin loads, for instance to block another with `manager.set_blocked`."""

    @hookspec
    def embzoo_preprocessors(self) -> Any:
        """Classes of tokenizers, corpus stages, window stages and sources of contexts."""

    @hookspec
    def embzoo_associations(self) -> Any:
        """Classes of measures and smoothings."""

    @hookspec
    def embzoo_factorizers(self) -> Any:
        """Classes of factorizers."""

    @hookspec
    def embzoo_postprocessors(self) -> Any:
        """Classes of post-processors."""

    @hookspec
    def embzoo_presets(self) -> Any:
        """A mapping from names, without the `@`, to specs."""

    @hookspec
    def embzoo_tasks(self) -> Any:
        """Classes of evaluation tasks."""

    @hookspec
    def embzoo_readers(self) -> Any:
        """Classes that read a format of corpus files."""

    @hookspec
    def embzoo_formats(self) -> Any:
        """Classes that import or export a format of vectors."""

    @hookspec
    def embzoo_commands(self) -> Any:
        """Functions with Typer's annotations, which become commands."""
