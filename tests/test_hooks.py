"""Readers, formats and commands from plugins, and what one manager lets plugins do to others."""

import json

import numpy as np
import pytest

import embzoo
from corpora import topic_lines
from embzoo.errors import SpecError
from embzoo.plugin import CorpusStage, Embedding
from embzoo.plugin.formats import VectorFormat
from embzoo.plugin.readers import Reader
from plugin_support import add_hooks, on_path, own_catalog, write_plugin  # noqa: F401
from reading import texts, write
from support import cli_error, cli_json, run_cli


def test_a_reader_gives_documents_with_metadata(tmp_path):
    class Chat(Reader):
        name, suffixes = "chat", (".chat",)

        def read(self, file, text_column):
            for speaker, _, text in (line.partition(":") for line in file.lines()):
                yield {"speaker": speaker, "text": text}

    add_hooks(embzoo_readers=lambda: [Chat])
    write(tmp_path / "logs" / "a.chat.gz", "ann: good day\nbob: hello\nann: bye\n")
    assert texts(tmp_path / "logs", where="speaker = 'ann'") == ["good day", "bye"]


def test_a_later_reader_comes_before_the_built_in_one(tmp_path):
    class Whole(Reader):
        name, suffixes = "whole", (".csv",)

        def read(self, file, text_column):
            return [{"text": "".join(file.lines()).upper()}]

    path = write(tmp_path / "a.csv", "text\na b c\n")
    before = embzoo.build("split|min1|explicit", path).words
    add_hooks(embzoo_readers=lambda: [Whole])
    assert (before, embzoo.build("split|min1|explicit", path).words) == ([*"abc"], [*"ABC"])


def test_a_format_exports_and_imports(corpus_file, tmp_path):
    class Json(VectorFormat):
        name, suffixes = "json", (".json",)

        def write(self, embedding, path):
            path.write_text(json.dumps([embedding.words, embedding.vectors.tolist()]))

        def read(self, file, job):
            return Embedding(*json.loads(file.path.read_text()))

    add_hooks(embzoo_formats=lambda: [Json])
    model = embzoo.build("svd8", corpus_file)
    back = embzoo.import_vectors(*model.export(tmp_path / "a.json"))
    assert back.words == model.words and back.manifest["imported"]["format"] == "json"
    np.testing.assert_array_equal(back.vectors, model.vectors)


def test_a_command_runs_and_is_listed_unless_its_plugin_is_blocked(tmp_path):
    source = '''
        def count_letters(word: str, twice: bool = False):
            """Count a word's letters."""
            print(len(word) * (1 + twice))

        @hookimpl
        def embzoo_commands():
            return [count_letters]
    '''
    write_plugin(tmp_path, "letters", source)
    env = on_path(tmp_path)
    assert run_cli("count-letters", "abc", "--twice", env=env).stdout == "6\n"
    assert "Count a word's letters." in run_cli("--help", env=env).stdout
    assert ["count-letters"] in [plugin["commands"] for plugin in cli_json("plugins", env=env)]
    blocked = env | {"EMBZOO_BLOCK": "embzoo-letters"}
    assert "No such command" in cli_error("count-letters", "abc", env=blocked)


def test_a_wrapper_changes_what_other_plugins_declare():
    def without_glove():
        return [[stage for stage in own if stage.name != "glove"] for own in (yield)]

    add_hooks(marks={"wrapper": True}, embzoo_factorizers=without_glove)
    with pytest.raises(SpecError, match="no stage 'glove'"):
        embzoo.explain("glove")
    assert "svd" in embzoo.explain("svd").spec


def test_a_plugin_blocks_another():
    add_hooks("first", embzoo_presets=lambda: {"mine": "svd"})
    assert embzoo.explain("@mine")
    add_hooks("second", embzoo_configure=lambda manager: manager.set_blocked("first") and None)
    with pytest.raises(SpecError, match="no preset"):
        embzoo.explain("@mine")


def test_a_stemmer_reaches_queries_test_sets_and_lexicons(tmp_path):
    @embzoo.register
    class Stem(CorpusStage):
        name = "stem"

        def apply(self, corpus, job):
            return corpus.map_words(lambda word: [word.removesuffix("ing")])

    lines = topic_lines(400)
    model = embzoo.build("stem|svd8", [{"text": "ing ".join(line) + "ing"} for line in lines])
    assert model.tokenize("T0w0ing, t1w1ing") == ["t0w0", "t1w1"]
    np.testing.assert_array_equal(model.embed("t0w0ing", "mean"), model["t0w0"])
    assert model.respell(["t0w0ing"], print) == ["t0w0"]
    pairs = write(tmp_path / "p.txt", "".join(f"t0w0ing t1w{n}ing {n}\n" for n in range(12)))
    assert embzoo.evaluate(model, pairs)[0]["coverage"] == 1
    lexicon = write(tmp_path / "l.txt", "t0w0ing t0w1ing\n")
    child = embzoo.apply(model, f"retrofit-lexicon=[{lexicon}]")
    assert child.manifest["steps"][-1]["facts"]["words_moved"] == 1
    with pytest.raises(embzoo.EmbzooError, match="stem"):
        model.export(tmp_path / "static")
