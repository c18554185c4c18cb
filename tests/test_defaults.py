"""Default settings give sound results, or say why they cannot."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines, write_lines
from embzoo.errors import DataError, SpecError
from evalsets import model_of, write
from support import cli_error, cli_json, run_cli
from vector_files import imported

SPEC = "split|svd-d8"


def options_of(model, stage):
    return next(s["options"] for s in model.manifest["stages"] if s["name"] == stage)


def test_python_hears_the_notes_each_time_and_no_progress(tmp_path):
    folder = tmp_path / "texts"
    folder.mkdir()
    rows = "".join(f"{n},{' '.join(line) * (n > 0)}\n" for n, line in enumerate(topic_lines(200)))
    write(folder / "a.csv", "id,text\n" + rows)
    for number in range(19):
        write(folder / f"{number}.pdf", "")
    for spec in (SPEC, SPEC, f"{SPEC}|nrm"):  # built, reused, and from the cache
        with pytest.warns(UserWarning) as heard:
            embzoo.build(spec, folder, text_column="text")
        heard = [warning for warning in heard if warning.category is embzoo.EmbzooWarning]
        left_out, blank = (str(warning.message) for warning in heard)
        assert "left out 19" in left_out and "1 of 200 rows" in blank
        assert {warning.filename for warning in heard} == {__file__}
    notes = run_cli("build", SPEC, folder, env={"PYTHONWARNINGS": "ignore"}).stderr
    assert left_out in notes and blank in notes and "Warning" not in notes


def test_word2vec_learns_from_little_text():
    model = embzoo.build("@word2vec", where="year >= 2017")
    assert 40_000 < model.manifest["corpus"]["tokens"] < 80_000
    units = model.vectors / np.linalg.norm(model.vectors, axis=1, keepdims=True)
    assert np.median(units @ units.T) < 0.5
    assert options_of(model, "sgns")["d"] < 100 and options_of(model, "sgns")["epochs"] >= 20


@pytest.mark.parametrize("spec", ["@default|svd-d25", "@default", "@word2vec", "@word2vec|sghs"])
def test_presets_find_the_groups_of_fifty_items(spec):
    random = np.random.default_rng(0)
    groups = random.integers(5, size=1000)
    pairs = [[f"{g}-{i}" for i in random.choice(10, 2, replace=False)] for g in groups]
    model = embzoo.build(spec, pairs)
    near = model.neighbours(model.words, 5)
    same = [word[0] == other[0] for word, row in zip(model, near, strict=True) for other, _ in row]
    assert len(model) == 50 and np.mean(same) > 0.98


@pytest.mark.parametrize("spec", ["@word2vec|min1|sgns-d10", "@default|min1", "@glove|min1"])
def test_presets_keep_every_word_of_a_few_lines(spec):
    lines = topic_lines(9, topics=2, words_per_topic=5, length=3)
    assert set(embzoo.build(spec, lines).words) == {word for line in lines for word in line}


@pytest.mark.parametrize("preset", ["@default", "@word2vec", "@glove", "@vanilla"])
def test_the_stored_spec_holds_the_chosen_numbers(corpus_file, preset):
    model = embzoo.build(preset, corpus_file)
    assert model.vectors.shape[1] <= len(model) // 2 and "auto" not in model.spec
    assert model.manifest["spec_as_typed"] == preset
    assert embzoo.build(model.spec, corpus_file).id == model.id
    assert embzoo.sweep(preset, corpus_file, sets=[], dry_run=True).runs[0].id == model.id


@given(st.integers(1, 10**11), st.integers(1, 10**7))
def test_auto_gives_valid_numbers_at_any_size(tokens, words):
    from embzoo.contracts.stage import CorpusSize
    from embzoo.spec.plan import plan

    size = CorpusSize(max(tokens, words), words)
    for preset in ("@default", "@word2vec", "@glove"):
        *_, factorizer = (s.sized(size) for s in plan(preset).stages if s.automatic)
        assert 1 <= factorizer.d <= min(words, 300) and not factorizer.automatic


@pytest.mark.parametrize(
    ("spec", "same"),
    [
        ("@glove|svd-eig0", "del|win10|harm|svd-d=auto|eig0|w+c"),
        ("@glove|explicit", "del|win10|harm|explicit"),
        ("@word2vec|sghs", "del|dyn|sub-t=auto-rule=word2vec|sghs-d=auto-epochs=auto"),
        ("@word2vec|no-sub|no-cds|sgns-d10", "del|dyn|sgns-d10-epochs=auto"),
        ("@default|explicit", "del|harm|sub-t=auto-draws16|adjacent|sppmi-k0.5|explicit"),
        ("@default|cbowhs-d5-epochs5", "del|harm|sub-t=auto|cbowhs-d5|subwords1.25"),
        (
            "@default|NO-sub|sub1e-3|svd300",
            "del|harm|sub1e-3|adjacent|sppmi-k0.5|svd-eig0.4|subwords1.25",
        ),
    ],
)
def test_a_preset_gives_way_to_what_is_written(spec, same):
    assert embzoo.explain(spec).spec == embzoo.explain(same).spec


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("no-sub|svd", "has none"),
        ("@default|no-min", "min5 is implied"),
        ("@default|no-sub1e-4", "without options"),
        ("@default|no-sbu", "no stage 'sbu'"),
        ("svd-d=most", "or auto"),
    ],
)
def test_a_wrong_omission_or_auto_is_refused(spec, message):
    with pytest.raises(SpecError, match=message):
        embzoo.explain(spec)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("min1|svd-d4", "never share a window"),
        ("min1|sgns-d4", "never share a window"),
        ("sub1e-6|svd-d4", "Subsampling"),
        ("sppmi-k12|explicit", "score 0"),
    ],
)
def test_words_without_a_vector_are_told_with_the_cause(spec, cause):
    lines = topic_lines(400) + [[f"alone{number}"] for number in range(30)]
    with pytest.warns(UserWarning, match=f"get no vector.*{cause}"):
        embzoo.build(spec, lines)


@pytest.fixture
def rated(tmp_path):
    """A corpus, and pairs of which only those of frequent words are easy."""
    random = np.random.default_rng(0)
    rows = []
    for _ in range(600):
        (t, u), (v, w) = random.integers(2, size=2), random.choice(20, 2, replace=False)
        noise = random.normal(0, 0.1 if max(v, w) < 6 else 1)
        rows.append(f"t{t}w{v}\tt{u}w{w}\t{(t == u) + noise:.3f}\n")
    rows += [
        f"t{t}w{v}\tt{u}w{v + 1}\t{t == u:d}\n" for t in (0, 1) for u in (0, 1) for v in range(4)
    ]
    corpus = write_lines(tmp_path / "corpus.txt", topic_lines(300))
    return corpus, write(tmp_path / "mine.txt", "".join(rows))


def test_knowing_fewer_words_wins_no_sweep_and_no_report(rated):
    corpus, pairs = rated
    header, best, worst = run_cli(
        "sweep", "svd-d6|min{22,1}", corpus, "--set", pairs
    ).stdout.splitlines()
    assert "min1|" in best and "min22|" in worst and "coverage" in header
    few, many = embzoo.sweep("svd-d6|min{22,1}", corpus, sets=pairs).runs
    assert few.scores[0]["score"] > many.scores[0]["score"] == pytest.approx(many.score)
    assert few.score < many.score and few.coverage < 0.3
    with pytest.warns(UserWarning, match="Coverage differs"):
        (report,) = embzoo.report().corpora
    assert (report.best[0].best, report.best[0].coverage) == (many.spec, many.coverage)
    assert [s.scores["mine"] for s in report.settings] == pytest.approx([many.score, few.score])


@pytest.mark.parametrize(("known", "unknown"), [(3, 0), (30, 2970)])
def test_too_few_items_give_no_score_and_no_ranking(corpus_file, tmp_path, known, unknown):
    rows = [f"t0w0 t{n % 6}w{1 + n // 6} {n}\n" for n in range(known)]
    pairs = write(tmp_path / "pairs.txt", "".join(rows + [f"x{n} y 1\n" for n in range(unknown)]))
    with pytest.warns(UserWarning, match="Too few items.*model's language"):
        runs = embzoo.sweep("split|svd-d{4,8}", corpus_file, sets=pairs).runs
    assert [run.score for run in runs] == [None, None]
    with pytest.warns(UserWarning, match=f"Too few items.*{known} of"):
        (row,) = embzoo.evaluate(runs[0].id, pairs)
    assert (row["score"], row["interval"]) == (None, None)
    done = run_cli("report")
    assert "Too few items" in done.stderr and "best setting" not in done.stdout


def test_rows_of_zeros_are_unknown_words(tmp_path):
    vectors = {f"w{n}": [n % 2 * -1.0, n % 2 * n] for n in range(40)}
    with pytest.warns(UserWarning, match="20 of 40 words"):
        model = model_of(tmp_path, vectors | {"w1": [1.0, -9.0]})
    assert "w0" not in model and "w0" not in dict(model.most_similar("w1", topn=99))
    pairs = write(tmp_path / "p.txt", "".join(f"w1 w{n} {n}\n" for n in range(40)))
    assert embzoo.evaluate(model, pairs)[0]["coverage"] == 0.5
    with pytest.raises(DataError, match="Every vector"):
        imported(tmp_path, b"a 0 0\n")


@pytest.mark.parametrize(
    ("faulty", "sound"),
    [("oslo norway rome", "oslo norway rome italy"), ("oslo rome", "oslo rome 1")],
)
def test_faulty_rows_at_the_start_of_a_section_are_no_title(tmp_path, faulty, sound):
    model = model_of(tmp_path, {"a": [1, 2]})
    path = write(tmp_path / "set.txt", "\n".join([": capitals", faulty, faulty, *[sound] * 9]))
    with pytest.raises(DataError, match="line 2"):
        embzoo.evaluate(model, path)
    with pytest.warns(UserWarning) as heard:
        embzoo.evaluate(model, write(path, "\n".join([faulty, *[sound] * 9])))
    assert "title or header, not as items: line 1" in str(heard[0].message)


def test_a_query_is_never_answered_for_another_word():
    model = embzoo.build("words|min1|pmi|explicit", [["c", "net", "tax", "100", "don't"]])
    for typed in ("C++", "C#", ".NET", "#tax", "$100", "100%"):
        assert model.respell([typed], print) == [typed]
    assert model.respell(["Tax", "tax,", "DON’T"], print) == ["tax", "tax", "don't"]
    assert "no vector for 'C++'" in cli_error("similar", "latest", "C++")
    assert cli_json("similar", "latest", "C")[0]["query"] == "c"


def test_a_plain_build_warns_of_nothing(corpus_file):
    with warnings.catch_warnings(action="error"):
        assert embzoo.build("@default", corpus_file).id == embzoo.build("@default", corpus_file).id
