"""Runs the commands and the code of docs/studies.md, with two runs in place of twenty."""

import re
import shlex

from typer.testing import CliRunner

import embzoo
from embzoo.cli import app
from support import ROOT


def blocks(language):
    guide = (ROOT / "docs" / "studies.md").read_text("utf-8")
    lighter = re.sub(r"(runs[ =])20", r"\g<1>2", guide)
    return "".join(re.findall(rf"```{language}\n(.*?)```", lighter, re.DOTALL))


def test_the_guide(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    printed = []
    for command in blocks("sh").splitlines():
        done = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        printed += map(str.split, done.stdout.splitlines())

    # The last digits may differ between machines, so only the start of each row is compared.
    quoted = {row.split()[0] for row in blocks("text").splitlines()}
    assert quoted <= {row[0] for row in printed if row}
    assert {"freedom", "security", "immigration"} <= {row[0] for row in printed if "*" in row}
    for picture in re.findall(r"--plot (\S+)", blocks("sh")):
        assert (tmp_path / picture).read_bytes().startswith(b"\x89PNG")
    assert len(embzoo.Registry().ids()) == 4

    exec(blocks("python"), {})
    interval, changed = capsys.readouterr().out.splitlines()
    assert "None" not in interval and changed.count(",") == 4
