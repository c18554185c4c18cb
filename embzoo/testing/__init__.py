"""Contract checks for a plugin's own tests. Each raises a `PluginError` that says what to mend."""

from embzoo.testing.checks import check_plugin, check_stage
from embzoo.testing.sample import sample_lines

__all__ = ["check_plugin", "check_stage", "sample_lines"]
