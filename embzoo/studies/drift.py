"""What changed between two models' texts or, without those, between their vectors."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Unpack, get_args

import numpy as np

from embzoo.arrays import Floats
from embzoo.building import apply
from embzoo.corpus.sources import CorpusLike
from embzoo.errors import CorpusError, QueryError, UnknownWordError, check_count
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.executor import Executor, Steps
from embzoo.pipeline.graph import Text, lay_out
from embzoo.pipeline.recipe import Binder, make_recipe
from embzoo.plotting.differences import Difference, plot_differences
from embzoo.plotting.figures import check_picture, check_rows
from embzoo.registry.inputs import checked_spec
from embzoo.registry.registry import load
from embzoo.runtime.job import Job
from embzoo.studies.alignment import Alignment, shortfalls
from embzoo.studies.contrast import NEIGHBOURS_SHOWN, points_of, run_tests
from embzoo.studies.groups import Clusters, Groups, clusters_of
from embzoo.studies.text import ModelText, Session, open_study, text_of
from embzoo.studies.usage import FDR, FEWEST_CLUSTERS, Usage, WordTest, ranked

Criterion = Literal["both", "cosine", "overlap"]
FEWEST_WORDS = 30
_TYPICAL_SAMPLE = 1000


@dataclass(frozen=True)
class Change:
    """One word. Each pair has the first model's value, then the second's."""

    word: str
    score: float | None
    """The effect; without text, how far its agreement falls short. `None` if it is too rare."""
    changed: bool
    """Whether q is at most the threshold. Never without text."""
    effect: float | None
    p: float | None
    q: float | None
    cosine: float
    """After a rotation that was fitted to other words."""
    overlap: float
    counts: tuple[int | None, ...]
    neighbours: tuple[list[str], ...]


@dataclass(frozen=True)
class Typical:
    """The medians over the judged words."""

    cosine: float
    overlap: float


@dataclass(frozen=True)
class Drift:
    models: tuple[str, str]
    shared: int
    """The words that both models have."""
    judged: int
    """Those of them that are frequent enough in both to be ranked."""
    overlap_neighbours: int
    typical: Typical
    control: None
    clustered_by: str | None
    """What was permuted; `None` if the vectors alone were compared."""
    threshold: float | None
    """The false discovery rate."""
    changed: int
    words: list[Change]
    aligned: str | None
    """The id of the second model turned into the first's space, if it was stored."""


def drift(
    first: Model | str,
    second: Model | str,
    *,
    words: str | Sequence[str] = (),
    topn: int = 20,
    by: Criterion = "both",
    min_count: int = 20,
    cluster: str | None = None,
    control: bool | None = None,
    corpora: Sequence[CorpusLike] = (),
    store: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    **session: Unpack[Session],
) -> Drift:
    """The `topn` words that changed most between two models, or else the `words` given.

    The two texts are compared as `contrast` compares groups, in a model of both. `corpus`, or one
    of `corpora` for each, says where they are now. Imported vectors, models of one text, and any
    with `control=False` are compared by their vectors alone, ranked `by` a measure.
    `store` names a child of `second` that is turned into the space of `first`.
    """
    asked = [words] if isinstance(words, str) else list(words)
    if by not in get_args(Criterion):
        raise QueryError(f"Rank by cosine, overlap or both, not {by!r}.")
    check_count(topn, "word")
    if plot is not None:
        check_picture(plot)
        check_rows(len(asked) or topn, 60, "words")
    titles = [model if isinstance(model, str) else model.id for model in (first, second)]
    a = load(first, registry=session.get("registry"))
    with open_study(second, **session) as (b, executor):
        home, tell = executor.registry, executor.job.listener.noted
        home.check_name(store)
        asked = list(dict.fromkeys(b.respell(a.respell(asked, tell), tell)))
        shared = _shared_words([a, b], titles, asked)
        counts = np.array([side.embedding.estimated_counts[side.rows(shared)] for side in (a, b)])
        order = np.argsort(-counts.min(0), kind="stable")
        shared, counts = [shared[row] for row in order.tolist()], counts[:, order]
        if (judged := int((counts.min(0) >= min_count).sum())) < FEWEST_WORDS:
            raise QueryError(
                f"Only {judged} words occur {min_count:,} times or more in both corpora, and "
                f"a comparison takes {FEWEST_WORDS}. Lower --min-count, or use more text."
            )
        alignment = Alignment(a, b, shared, judged, executor.job)
        index = dict(zip(shared, range(len(shared)), strict=True))
        tests, clustered_by = dict[str, WordTest](), None
        if _uses_text([a, b], control, tell):
            texts = _texts([a, b], corpora, cluster is not None, executor, session)
            with Steps(executor.job).run("permute") as job:
                usage = _joint_usage(a, texts, titles, cluster, executor, job)
                found = ranked(run_tests(usage, asked, min_count, seed, job))
            tests, clustered_by = (
                {t.word: t for t in found if t.word in index},
                usage.design.clustered_by,
            )
            scores = {word: test.effect for word, test in tests.items()}
            sample = alignment.overlaps(np.arange(judged)[:: -(-judged // _TYPICAL_SAMPLE)])
            points = points_of(list(tests.values()))
        else:
            sample = alignment.overlaps(np.arange(judged))
            lost = shortfalls(_agreement(alignment.cosines[:judged], sample, by))
            scores = {shared[row]: float(lost[row]) for row in np.argsort(-lost, kind="stable")}
            points = {
                shared[row]: (counts[:, row].sum(), lost[row], False) for row in range(judged)
            }
        shown = asked or list(scores)[:topn]
        rows = np.array([index[word] for word in shown], np.int64)
        near = [_neighbours(side, shown, min_count) for side in (a, b)]
        figures = zip(
            shown,
            alignment.cosines[rows].tolist(),
            alignment.overlaps(rows).tolist(),
            *near,
            strict=True,
        )
        changes = [
            Change(
                word, scores.get(word), test.changed, test.effect, test.p, test.q, cosine, overlap,
                (a.count(word), b.count(word)), tuple(neighbours),
            )
            for word, cosine, overlap, *neighbours in figures
            for test in [tests.get(word) or WordTest(word, rows[:0])]
        ]  # fmt: skip
    if plot is not None:
        table = [Difference(c.word, c.q, list(c.neighbours)) for c in changes]
        measure = [] if tests else ["agreement below that of equally frequent words"]
        plot_differences(
            "Change from {} to {}".format(*titles), titles, points, table, plot, *measure
        )
    aligning = f"align-model=[{a.id if a.id in home else a.folder}]"
    return Drift(
        models=(a.id, b.id),
        shared=len(shared),
        judged=sum(score is not None for score in scores.values())
        if tests and not asked
        else judged,
        overlap_neighbours=alignment.neighbours,
        typical=Typical(float(np.median(alignment.cosines[:judged])), float(np.median(sample))),
        control=None,
        clustered_by=clustered_by,
        threshold=FDR if clustered_by else None,
        changed=sum(test.changed for test in tests.values()),
        words=changes,
        aligned=None if store is None else apply(b, aligning, name=store, registry=home).id,
    )


def _agreement(cosines: Floats, overlaps: Floats, by: Criterion) -> Floats:
    root = np.sqrt(overlaps)  # which evens out the noise of a share
    return {"cosine": cosines, "overlap": root, "both": (cosines + root) / 2}[by]


def _uses_text(models: list[Model], control: bool | None, tell: Callable[[str], object]) -> bool:
    corpora = [model.manifest["corpus"] for model in models]
    if control is False:
        reason = "As asked,"
    elif not (corpora[0] and corpora[1]):
        reason = "Imported vectors have no text, so"
    elif corpora[0].get("sha256") == corpora[1].get("sha256"):
        reason = "The models have the same corpus, so"
    else:
        return True
    if control:
        raise CorpusError(f"{reason} there is nothing to test. Leave out --control.")
    tell(f"{reason} only the vectors are compared. That ranks the words, and tests none.")
    return False


def _texts(
    models: list[Model],
    corpora: Sequence[CorpusLike],
    metadata: bool,
    executor: Executor,
    session: Session,
) -> list[ModelText]:
    """Each model's text, from whichever of the given corpora is its own, or as recorded."""
    texts = []
    given = [*corpora, *[session.get("corpus")] * (session.get("corpus") is not None)]
    for model in models:
        errors = []
        for corpus in [*given, *[None] * (len(given) < 2)]:
            try:
                texts.append(text_of(model, executor, metadata, **(session | {"corpus": corpus})))
                break
            except CorpusError as error:
                errors.append(error)
        else:
            raise errors[0]
    return texts


def _joint_usage(
    model: Model,
    texts: list[ModelText],
    titles: list[str],
    cluster: str | None,
    executor: Executor,
    job: Job,
) -> Usage:
    """Both texts in a model of both. The model of one would fit that one better."""
    sizes = [len(text.documents) for text in texts]
    groups = Groups(titles, np.arange(2).repeat(sizes))
    one, other = (clusters_of(text, np.zeros(len(text.documents), int), cluster) for text in texts)
    clusters = Clusters("blocks", None)
    if one.of_documents is not None and other.of_documents is not None:
        ids = np.append(one.of_documents, one.of_documents.max() + 1 + other.of_documents)
        clusters = Clusters(" and ".join(dict.fromkeys([one.kind, other.kind])), ids)
    if cluster is None and min(sizes) < FEWEST_CLUSTERS:
        clusters = Clusters("blocks", None)
    both = texts[0].documents.joined(texts[1].documents, job)
    manifest = model.manifest
    spec = checked_spec((manifest.get("history") or [model.spec])[0], manifest["stages"])
    recipe = make_recipe(spec, "text", Binder(executor.registry), manifest["seed"])
    text = Text(replace(executor.hold(both), key=both.describe(job)["sha256"]))
    space = Space(executor.quiet().run(lay_out(recipe, text, executor).node).value)
    return Usage(space, ModelText(both, False), groups, clusters, job)


def _shared_words(models: list[Model], titles: list[str], asked: list[str]) -> list[str]:
    for model, title in zip(models, titles, strict=True):
        if not model.embedding.dense:
            raise QueryError(
                f"The model {title} is sparse, and only dense vectors can be aligned. "
                "Build it with svd in place of explicit."
            )
        try:
            model.rows(asked)
        except UnknownWordError as error:
            raise UnknownWordError(f"{title}: {error}") from None
    shared = [word for word in models[0].words if word in models[1].index]
    dimensions = max(model.vectors.shape[1] for model in models)
    # With few words to a dimension, a rotation makes even unrelated vectors look alike.
    if len(shared) < (needed := max(2 * dimensions, FEWEST_WORDS)):
        raise QueryError(
            f"The models share {len(shared):,} words, and aligning {dimensions:,} dimensions "
            f"takes {needed:,}. Use corpora in one language and letter case, more text, "
            "or fewer dimensions."
        )
    return shared


def _neighbours(space: Space, words: list[str], min_count: int) -> list[list[str]]:
    """Among the model's own frequent words, so that one the other model lacks can be named."""
    pool = compress(space.words, space.embedding.estimated_counts >= min_count)
    found = space.neighbours(words, NEIGHBOURS_SHOWN, candidates=pool)
    return [[word for word, _ in near] for near in found]
