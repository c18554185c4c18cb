"""What a user sees: help, notes, tables and progress, on a narrow screen or none."""

import io
import re
import sys
from importlib.metadata import version

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from rich.progress import Progress
from typer.main import get_command
from typer.testing import CliRunner

import embzoo
from embzoo.cli import app
from embzoo.cli.output import _Column, _fit_table, fill, print_table
from embzoo.cli.progress import ProgressBars
from embzoo.errors import EmbzooError, UnknownWordError
from support import cli_error, run_cli
from vector_files import model_of

SPEC = "ppmi|svd-d8"


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_help_fits_and_shows_no_python(command):
    text = cli(*command.split(), "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "--help" in text and not re.search(r"<\w|\[\[|\{[A-Z]|None", text)


def test_usage_and_version():
    assert "build [OPTIONS] [SPEC] [CORPUS]...\n" in cli("build", "-h").stdout
    assert cli("--version").stdout == f"embzoo {version('embzoo')}\n"


def test_notes_break_between_words_and_keep_commands_whole():
    command = "embzoo rebuild 0123456789abcdef --registry /a/long-path"
    note = f"The model is stored without its vectors, as `embzoo show` says. Mend it: {command}"
    *prose, last = fill(note, 50).splitlines()
    assert last == command and max(map(len, prose)) <= 50
    assert " ".join([*prose, last]) == note and "`embzoo show`" in prose[1]


@given(
    st.lists(
        st.lists(st.text("ab |", max_size=90).map(str.strip), min_size=2, max_size=2),
        min_size=1,
        max_size=9,
    ),
    st.integers(42, 120),
)
def test_a_table_fits_the_screen_and_loses_nothing(columns, screen):
    first, *rest = _fit_table([_Column(cells, right=False) for cells in columns], screen)
    text = "\n".join(row for block in (first, *rest) for row in block)
    assert max(map(len, text.split("\n"))) <= screen
    for letter in "ab|":
        again = len(rest) * "".join(columns[0]).count(letter)
        assert text.count(letter) == "".join(map("".join, columns)).count(letter) + again


def test_numbers_align_right_and_prose_wraps_at_spaces(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(["", ""], [(1234, "counts the pairs within a window"), (0.5, None), (7, "x")])
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["1,234  counts the pairs within", "       a window", "0.500", "    7  x"]


def test_an_ascii_locale_spells_other_letters_out(tmp_path):
    model = model_of(tmp_path, {"a": [1, 2], "café": [2, 1]})
    done = run_cli("similar", model.id, "a", env={"PYTHONIOENCODING": "ascii"})
    assert r"caf\xe9" in done.stdout


def test_a_failed_step_leaves_no_bar(tmp_path):
    (tmp_path / "tiny.txt").write_text("a\nb\n")
    with Progress(console=Console(file=io.StringIO())) as progress:
        with pytest.raises(EmbzooError):
            embzoo.build("min1|svd-d2", tmp_path / "tiny.txt", listener=ProgressBars(progress))
        assert not progress.tasks


def test_commands_take_a_word_as_the_model_would(corpus_file):
    model = embzoo.build(SPEC, corpus_file)
    typed, exact = cli("similar", "latest", "T0w1,"), cli("similar", "latest", "t0w1")
    assert typed.stdout == exact.stdout and "'t0w1' for 'T0w1,'" in typed.stderr
    assert cli("analogy", "latest", "T0W1", "t0w2", "T1w1").stderr.count("Using") == 2
    found = embzoo.stability(SPEC, corpus_file, words=["T0w1", "t0w1"], runs=2, seed=1)
    assert [word.word for word in found.words] == ["t0w1"]
    assert embzoo.drift(model, model, words="T0w1").words[0].word == "t0w1"
    with pytest.raises(UnknownWordError):
        model["T0w1"]
    with pytest.raises(UnknownWordError, match="t0w1 t0w2"):
        cli("similar", "latest", "t0w1 t0w2")


def test_slips_get_a_hint(corpus_file):
    embzoo.build(SPEC, corpus_file)
    assert "`latest`" in cli("similar", "tax").stderr
    for arguments, hint in [
        (["similar", "tax", "war"], "`latest`"),
        (["build", "word2vec"], "Write @word2vec"),
        (["explain", "Word2Vec | sgns-d9"], "Write @word2vec"),
        (["build", corpus_file, "svd|eig0.5"], "put it before the corpus"),
        (["list", "--where", "d>100"], "Did you mean 'svd.d'"),
    ]:
        with pytest.raises(EmbzooError, match=hint):
            cli(*arguments)


def test_a_missing_file_is_named_plainly(tmp_path):
    model = model_of(tmp_path, {"a": [1, 2]})
    message = cli_error("similar", model.id, "a", "--candidates", "none.txt")
    assert (
        message
        == "Error: Cannot read none.txt: No such file or directory. Mend that, or leave it out.\n"
    )


@pytest.mark.parametrize("command", ["similar", "eval", "rm", "drift latest"])
def test_the_shell_completes_models(command, corpus_file):
    model = embzoo.build(SPEC, corpus_file, name="mine")

    def offered(begun):
        words, place = f"embzoo {command} {begun}", str(len(command.split()) + 1)
        shell = {"_EMBZOO_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": place}
        return CliRunner().invoke(app, env=shell, prog_name="embzoo").stdout.split()

    assert offered("") == ["latest", "mine"] and offered(model.id[:2]) == [model.id]


def test_diff_and_rm_speak_of_models_as_the_user_knows_them(corpus_file):
    embzoo.build(SPEC, corpus_file, name="parent")
    child = embzoo.apply("parent", "nrm")
    assert cli("diff", "parent", "latest").stdout.split()[:3] == ["recipe", "parent", "latest"]
    assert f"embzoo rm {child.id}" in cli("rm", "parent").stderr
    assert not cli("rm", child.id).stderr
