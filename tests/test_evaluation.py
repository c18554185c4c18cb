"""Scores, against gensim and against slow, obvious versions."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import embzoo
from embzoo.errors import EmbzooError, PluginError
from embzoo.evaluation.outcomes import Outcome, Sample, dense_ranks, read_outcomes
from embzoo.plugin.tasks import Items, Task
from embzoo.registry.scores import read_scores
from embzoo_builtins.tasks import search
from evalsets import model_of, topic_analogies, topic_pairs, write
from plugin_support import add_hooks, own_catalog  # noqa: F401
from support import cli_error, cli_json, run_cli

ANGLES = {"a": 0, "b": 10, "c": 30, "d": 70, "e": 150}


def on_circle(angles):
    return {w: (np.cos(np.radians(a)), np.sin(np.radians(a))) for w, a in angles.items()}


@pytest.fixture
def circle(tmp_path):
    return model_of(tmp_path, on_circle(ANGLES), "circle")


@pytest.fixture
def planted(tmp_path):
    """Noisy parallelograms over several blocks, with case variants and unknown words."""
    random = np.random.default_rng(0)
    stems, shift = random.normal(size=(300, 12)), random.normal(size=12)
    vectors = {f"s{i}": row for i, row in enumerate(stems)}
    vectors |= {f"p{i}": row + shift + random.normal(size=12) / 2 for i, row in enumerate(stems)}
    vectors |= {w.upper(): vectors[w] + random.normal(size=12) / 9 for w in list(vectors)[::3]}
    drawn = [random.choice(310, 2, replace=False) for _ in range(400)]
    lines = [f"s{i} p{i} {'sS'[i % 2]}{j} p{j}\n" for i, j in drawn]
    questions = write(
        tmp_path / "q.txt", "".join([": one\n", *lines[:150], ": two\n", *lines[150:]])
    )
    rated = [f"s{i}\t{'pP'[i % 2]}{j}\t{random.integers(9)}\n" for i, j in drawn]
    return model_of(tmp_path, vectors), write(tmp_path / "p.txt", "".join(rated)), questions


@pytest.mark.parametrize(
    "policy", [{}, {"unknown": "keep"}, {"case": "exact"}, {"top": 500}], ids=str
)
def test_scores_equal_gensims(planted, policy):
    KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

    model, pairs, questions = planted
    peer = KeyedVectors(12)
    peer.add_vectors(model.words, np.array(model.vectors))
    options = {
        "restrict_vocab": policy.get("top", len(model)),
        "case_insensitive": "case" not in policy,
        "dummy4unknown": "unknown" in policy,
    }
    similarity, add, _ = embzoo.evaluate(model, [pairs, questions], **policy)
    _, rho, unknown = peer.evaluate_word_pairs(pairs, **options)
    assert similarity["score"] == pytest.approx(rho.statistic, abs=1e-6)
    assert similarity["coverage"] == pytest.approx(1 - unknown / 100)
    accuracy, (section, *_) = peer.evaluate_word_analogies(questions, **options)
    assert 0.1 < accuracy < 0.95
    assert add["score"] == pytest.approx(accuracy)
    right, wrong = len(section["correct"]), len(section["incorrect"])
    assert add["sections"]["one"]["score"] == pytest.approx(right / (right + wrong), abs=1e-4)


@pytest.mark.parametrize("spec", ["svd-d12", "explicit", "sppmi-k3|explicit", "pmi|explicit"])
@pytest.mark.parametrize("threads", [1, 3])
def test_each_answer_against_brute_force(corpus_file, tmp_path, home, monkeypatch, spec, threads):
    monkeypatch.setattr(search, "BLOCK", 16)
    model = embzoo.build(f"split|{spec}", corpus_file)
    questions, pairs = topic_analogies(tmp_path / "q.txt"), topic_pairs(tmp_path / "p.txt")
    *_, similarity = embzoo.evaluate(model, [questions, pairs], threads=threads)
    vectors = np.array([model[word] for word in model.words], float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    near = vectors @ vectors.T
    shifted = near if "explicit" in spec and vectors.min() >= 0 else (near + 1) / 2
    expected = {"3cosadd": [], "3cosmul": []}
    for line in questions.read_text().splitlines():
        if line[0] != ":":
            a, a2, b, answer = model.rows(line.split())
            add, mul = near[a2] - near[a] + near[b], shifted[a2] * shifted[b] / (shifted[a] + 1e-3)
            for right, scores in zip(expected.values(), (add, mul), strict=True):
                scores[[a, a2, b]] = -np.inf
                right.append(scores.argmax() == answer)
    answers = read_outcomes(home, model.id)["q"].answers
    assert {metric: list(found) for metric, found in answers.items()} == expected
    assert any(expected["3cosadd"])
    rows = [line.split() for line in pairs.read_text().splitlines()]
    rows = [(model.similarity(a, b), int(r)) for a, b, r in rows if a in model and b in model]
    assert similarity["score"] == pytest.approx(spearmanr(rows).statistic, abs=1e-3)


def test_weights_count_as_repeated_items():
    random = np.random.default_rng(0)
    ratings, answers = random.integers(5, size=40), random.integers(9, size=40)
    groups, every = np.arange(40) // 2, np.ones(40, bool)
    for ranks in (dense_ranks(ratings), None):
        sample = Sample(Outcome("", every, every, groups, ranks, {}), every)
        weights = sample.resample(0)
        assert (weights.sum(axis=0) == 20).all()
        for column, score in zip(weights.T, sample.scorer(answers)(weights), strict=True):
            drawn = np.repeat(np.arange(40), column[groups].astype(int))
            slow = spearmanr(ratings[drawn], answers[drawn]).statistic
            assert score == pytest.approx(
                answers[drawn].mean() if ranks is None else slow, abs=1e-5
            )


def test_the_interval_is_as_wide_as_the_groups_allow():
    every, right = np.ones(1000, bool), np.arange(1000) // 10 % 2
    for size in (1, 10):
        sample = Sample(Outcome("", every, every, np.arange(1000) // size, None, {}), every)
        assert sample.bootstrap(right).std() == pytest.approx(0.5 * (size / 1000) ** 0.5, rel=0.1)


def test_half_unknown_has_its_policy_and_coverage(circle, tmp_path):
    pairs = write(tmp_path / "half.txt", "a b 4\na c 3\na e 2\na x 9\nx y 8\ny b 7\n" * 4)
    (dropped,), (kept,) = (embzoo.evaluate(circle, pairs, unknown=u) for u in ("drop", "keep"))
    assert (dropped["score"], dropped["coverage"], kept["coverage"]) == (1, 0.5, 0.5)
    assert dropped["policy"] == {"unknown": "drop", "case": "fold", "top": None}
    assert kept["score"] == pytest.approx(spearmanr([3, 2, 0, 1, 1, 1], [4, 3, 2, 9, 8, 7])[0])
    assert [s["set"] for s in read_scores(circle.folder.parent.parent, circle.id)] == [
        "half",
        "half_keep",
    ]


def test_all_unknown_gives_no_score(circle, tmp_path):
    pairs, questions = (
        write(tmp_path / "p.txt", "x y 1\ny z 2\n"),
        write(tmp_path / "q.txt", "x y z w"),
    )
    rows = cli_json("eval", "circle", "--set", pairs, "--set", questions)
    assert [(r["model"], r["metric"], r["score"], r["coverage"], r["interval"]) for r in rows] == [
        (circle.id, metric, None, 0, None) for metric in ("spearman", "3cosadd", "3cosmul")
    ]


def test_models_are_compared_on_shared_items(circle, tmp_path, home):
    small = model_of(tmp_path, on_circle({w: ANGLES[w] for w in "abcd"}))
    pairs = write(tmp_path / "p.txt", "a b 4\na c 3\na d 2\na e 9\n" * 4)
    with pytest.warns(UserWarning, match="favours a small vocabulary"):
        large, little = embzoo.evaluate([circle, small], pairs)
    assert [(row["score"], row["coverage"]) for row in (large, little)] == [(1, 0.75)] * 2
    assert large["own"] == {"score": pytest.approx(-0.2), "coverage": 1}
    assert read_scores(home, circle.id)[0]["score"] == large["own"]["score"]


def test_the_case_rule_is_recorded_and_alters_nothing(tmp_path):
    model = model_of(tmp_path, on_circle({"Apple": 0, "apple": 90, "mac": 10, "pear": 80}))
    pairs = write(tmp_path / "p.txt", "apple pear 9\napple mac 1\n" * 5)
    before = np.array(model.vectors)
    for case, score in (("fold", -1), ("exact", 1)):
        (row,) = embzoo.evaluate(model, pairs, case=case)
        assert (row["score"], row["policy"]["case"]) == (pytest.approx(score), case)
    assert model.words[:2] == ["Apple", "apple"] and (model.vectors == before).all()


def test_ratings_are_ranked_as_numbers(circle, tmp_path):
    pairs = write(tmp_path / "p.txt", "a b 50.0\na c 10.0\na d 9.0\n" * 4)
    assert embzoo.evaluate(circle, pairs)[0]["score"] == 1


def test_phrases_and_apostrophes_are_found_however_typed(tmp_path):
    model = model_of(tmp_path, on_circle({"new_york": 0, "city": 10, "cow's": 80}))
    pairs = write(tmp_path / "p.txt", "New York\tcity\t9\nNew_York\tcow’s\t1\n")
    assert embzoo.evaluate(model, pairs)[0]["coverage"] == 1


def test_synonyms(circle, tmp_path):
    table = "word,a,b,c,answer\na,e,b,c,b\ne,a,d,b,b\nc,b,e,d,c\na,b,x,c,a\n"
    (row,) = embzoo.evaluate(circle, write(tmp_path / "s.csv", table))
    assert (row["metric"], row["score"], row["coverage"]) == (
        "accuracy",
        pytest.approx(2 / 3),
        0.75,
    )


@pytest.mark.parametrize(("spec", "rule"), [("svd-d8", "context vectors"), ("explicit", "cosines")])
def test_sentence_completion(corpus_file, tmp_path, spec, rule):
    lines = [f'{t},"T{t}w0, t{t}w1 _____ oh t{t}w2.",t0w5,t1w5,t2w5\n' for t in range(3)]
    questions = write(tmp_path / "questions.csv", "".join(["id,question,a),b),c)\n", *lines]))
    write(tmp_path / "answers.csv", "id,answer\n2,a\n1,b\n0,a\n")
    (row,) = embzoo.evaluate(embzoo.build(f"split|{spec}", corpus_file), questions)
    assert row["score"] == pytest.approx(2 / 3) and rule in row["rule"]


def test_a_plugins_task(circle, tmp_path, monkeypatch):
    class Near(Task):
        name, layout = "near", "lines of `near WORD WORD`"

        def read(self, file):
            rows = [row.cells for row in file.rows]
            return Items([row[1:] for row in rows]) if rows[0][0] == "near" else None

        def answer(self, items, vocabulary, job):
            return {"cosine": vocabulary.cosines(*vocabulary.table(items.words).T)}

    add_hooks(embzoo_tasks=lambda: [Near])
    path = write(tmp_path / "n.txt", "near a a\nnear b d\nnear a x\n")
    (row,) = embzoo.evaluate(circle, path)
    assert (row["metric"], row["score"]) == ("cosine", pytest.approx(0.75))
    stored = read_outcomes(circle.folder.parent.parent, circle.id)["n"]
    assert stored.answers["cosine"] == pytest.approx([1, 0.5, 0])
    monkeypatch.setattr(Near, "answer", lambda *_: {"cosine": [1.0]})
    with pytest.raises(PluginError, match="task near"):
        embzoo.evaluate(circle, path)


@pytest.mark.parametrize("bad", [{"unknown": "skip"}, {"case": "up"}, {"top": 0}, {"task": "x"}])
def test_bad_options_are_refused(circle, tmp_path, bad):
    with pytest.raises(EmbzooError, match=str(*bad.values())):
        embzoo.evaluate(circle, write(tmp_path / "p.txt", "a b 1\n"), **bad)


def test_the_command_shows_sections_as_text(circle, tmp_path):
    questions = write(tmp_path / "q.txt", ": x[red]\x1b[2J\na b c d\nb c d e\n")
    done = run_cli("eval", "--set", questions, "--sections")
    assert "x[red]\\x1b[2J" in done.stdout and "items dropped" in done.stderr
    assert "embzoo eval --list" in cli_error("eval", "--set", tmp_path / "missing.txt")


def test_quality_is_the_benchmarks_measure(data, tmp_path):
    from benchmarks.quality import quality

    text = "".join(
        (data / "evalsets" / n).read_text()
        for n in ("questions-words.txt", "bruni_men.txt", "luong_rare.txt")
    )
    words = sorted(set(text.lower().split()))
    vectors = np.random.default_rng(0).normal(size=(len(words), 4)).astype(np.float32)
    model = model_of(tmp_path, dict(zip(words, vectors, strict=True)))
    *_, mean = embzoo.evaluate(model, "quality")
    assert mean["score"] == pytest.approx(quality(data, words, vectors), abs=1e-4)
