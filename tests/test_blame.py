"""A build that a third-party stage breaks names that stage, and stores nothing."""

import numpy as np
import pytest

import embzoo
from embzoo.contracts.roles import (
    CorpusStage,
    Factorizer,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
    Weighting,
    WindowStage,
    WordFilter,
)
from embzoo.errors import DataError, PluginError
from plugin_support import on_path, own_catalog, write_plugin  # noqa: F401
from support import cli_error


def register(role, method, body):
    embzoo.register(type(role)("Faulty", (role,), {"name": "faulty", method: body}))


def divide(self, *arguments):
    return 1 / 0


@pytest.mark.parametrize(
    ("role", "method"),
    [
        (Tokenizer, "tokenize"),
        (CorpusStage, "apply"),
        (WordFilter, "keep"),
        (WindowStage, "apply"),
        (Weighting, "weights"),
        (Measure, "score"),
        (Smoothing, "smooth"),
        (Factorizer, "fit"),
        (PostProcessor, "apply"),
    ],
)
def test_an_exception_is_blamed_on_its_stage_and_line(role, method, corpus_file):
    register(role, method, divide)
    line = divide.__code__.co_firstlineno + 1
    message = rf"stage faulty raised ZeroDivisionError: .*test_blame.py, line {line}\)"
    with pytest.raises(PluginError, match=message) as caught:
        embzoo.build("faulty" if role is Factorizer else "svd-d8|faulty", corpus_file)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert not embzoo.Registry().find()


def stray_ids(self, corpus, job):
    return corpus.with_tokens(corpus.words, corpus.counts, corpus.tokens + 10**6)


def no_end_mark(self, corpus, job):
    return corpus.with_tokens(corpus.words, corpus.counts, corpus.tokens[:-1])


def overwrite(self, embedding, job):
    embedding.vectors[0] = 0


@pytest.mark.parametrize(
    ("role", "method", "body", "message"),
    [
        (Tokenizer, "tokenize", lambda self, chunk: chunk, "not a list of non-empty strings"),
        (Tokenizer, "tokenize", lambda self, chunk: [chunk, ""], "not a list of non-empty"),
        (Smoothing, "smooth", lambda self, shares: shares * np.nan, "NaN"),
        (Smoothing, "smooth", lambda self, shares: shares[1:], "of shape"),
        (Smoothing, "smooth", lambda self, shares: np.log(shares), "0 or less"),
        (CorpusStage, "apply", stray_ids, "neither a mark nor"),
        (CorpusStage, "apply", no_end_mark, "does not end with DOCUMENT_END"),
        (PostProcessor, "apply", overwrite, "read-only"),
    ],
)
def test_a_wrong_result_is_blamed_on_its_stage(role, method, body, message, corpus_file):
    register(role, method, body)
    with pytest.raises(PluginError, match=f"The stage faulty .*{message}"):
        embzoo.build("svd-d8|faulty", corpus_file)


def test_an_error_that_a_stage_raises_on_purpose_is_shown_as_it_is(corpus_file):
    def refuse(self, corpus):
        raise DataError("No list.")

    register(WordFilter, "keep", refuse)
    with pytest.raises(DataError, match=r"^No list\.$"):
        embzoo.build("faulty", corpus_file)


def test_a_third_party_window_stage_sees_the_finished_weights_wherever_it_is_written():
    register(WindowStage, "apply", lambda self, window, corpus: window)
    assert "win3|dyn|faulty" in embzoo.explain("faulty|dyn|win3").spec


def test_the_command_line_gives_one_message(corpus_file, tmp_path):
    source = """
        class Boom(Weighting):
            name = "boom"

            def weights(self, distances):
                return distances[99]

        @hookimpl
        def embzoo_preprocessors():
            return [Boom]
    """
    module = write_plugin(tmp_path, "boom", source)
    message = cli_error("build", "boom", corpus_file, env=on_path(tmp_path))
    assert "The stage boom raised IndexError" in message and str(module) in message
