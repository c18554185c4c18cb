"""What the nodes of a graph compute, each from its settings, its `Steps` and its inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np

from embzoo.arrays import Ints, Mask
from embzoo.artifacts.association import Association
from embzoo.artifacts.corpus import Corpus, text_stage
from embzoo.artifacts.documents import Documents
from embzoo.artifacts.embedding import Embedding, row_norms, unit
from embzoo.artifacts.language import Header
from embzoo.artifacts.marks import HOLE, LINE_END
from embzoo.artifacts.matrix import Counts
from embzoo.artifacts.subwords import Subwords
from embzoo.artifacts.window import Window, count_pairs
from embzoo.contracts.roles import (
    CorpusStage,
    Factorizer,
    Measure,
    Smoothing,
    Tokenizer,
    Withholding,
    WordFilter,
)
from embzoo.contracts.stage import Form
from embzoo.corpus.filesource import Source
from embzoo.errors import BuildError, CorpusError, DataError, EmbzooError
from embzoo.model.encoder import Encoder, rewrite_lines
from embzoo.model.formats import VectorFile
from embzoo.model.importing import format_of, labelled_rows, limited
from embzoo.model.model import Model
from embzoo.pipeline.continuing import Continuation
from embzoo.pipeline.executor import Steps
from embzoo.pipeline.recipe import Bound
from embzoo.pipeline.validation import (
    built_in,
    checked_corpus,
    checked_counts,
    checked_embedding,
    checked_smoothing,
    checked_tokenizer,
    checked_window,
)
from embzoo.runtime.job import Job, spans
from embzoo.runtime.resources import serial_scipy

WITHOUT_VECTOR = "words_without_vector"
"""The fact under which a step counts the words that it left out."""
PRUNE = "prune"
_NOTABLE_LOSS = 0.02
_TOKENS_REPEATED = 500
_WORDS_MAPPED = 20_000


def stored(source: Path | Embedding, steps: Steps) -> Embedding:
    return Model(source).embedding if isinstance(source, Path) else source


def read(source: Source, fingerprint: object, steps: Steps) -> Documents:
    from embzoo.corpus.encode import encode

    with steps.run("read") as job:
        documents = encode(source, job)
        if fingerprint and source.fingerprint and fingerprint != source.fingerprint():
            raise CorpusError("The corpus changed while it was being read. Build again.")
        job.facts.update(documents.describe(job))
    return documents


def select(where: str, steps: Steps, documents: Documents) -> Documents:
    with steps.run("where") as job:
        documents = documents.sliced(where, job)
        job.facts.update(documents.describe(job))
    return documents


def take(chosen: Callable[[Documents], Ints], steps: Steps, documents: Documents) -> Documents:
    return documents.take(chosen(documents), steps.job)


def read_vectors(
    source: VectorFile | tuple[Any, Any], limit: int | None, steps: Steps
) -> Embedding:
    """From a file, or from words and an array."""
    with steps.run("import") as job:
        if isinstance(source, VectorFile):
            format, origin = format_of(source), str(source.path)
            embedding = checked_embedding(format, format.read(source, job))
            job.facts.setdefault("format", format.name)
        else:
            embedding = labelled_rows(*source, origin := "the given data", job)
        embedding = limited(embedding, limit)
        job.facts["zero_rows"] = int(np.count_nonzero(row_norms(embedding.vectors) == 0))
        if job.facts["zero_rows"] == len(embedding.words):
            raise DataError(f"Every vector in {origin} is zero. Write it again.")
    return embedding


@contextmanager
def _running(
    steps: Steps, bound: Bound, seed: int, models: Sequence[Embedding] = (), **settings: Any
) -> Iterator[Job]:
    named = dict(zip(bound.models, models, strict=True))
    stage = bound.stage
    without_scipy = built_in(stage) and not isinstance(stage, Factorizer)
    step = steps.run(stage.name, seed * stage.seeded, models=named, **settings)
    with step as job, bound.unchanged_files(), nullcontext() if without_scipy else serial_scipy():
        yield job


def prepare(
    stages: Sequence[Bound], seed: int, steps: Steps, documents: Documents,
    parent: Embedding | None = None,
) -> Corpus:  # fmt: skip
    """Run the tokenizer and the corpus stages, and note which of them new text must pass too.

    For a parent, the text passes through its phrases and rewriting stages first.
    """
    corpus, text_stages = documents.corpus.with_job(steps.job), []
    inherited = parent.text_stages[1:] if parent else ()
    marking = any(getattr(b.stage, "reads_punctuation", False) for b in stages)
    for bound in stages:
        stage, before = bound.stage, replace(corpus, _word_maps=[])
        with _running(steps, bound, seed) as job:
            if is_tokenizer := isinstance(stage, Tokenizer):
                marking |= bool(parent and parent.phrases)
                result = before.map_words(checked_tokenizer(stage, marking))
                stage.check_words(result)
                if parent:
                    result = replace(Encoder(parent).rewrite(result, job), phrases=parent.phrases)
            elif any((s["name"], s["options"]) == (stage.name, stage.values) for s in inherited):
                result = before
            elif parent and isinstance(stage, WordFilter) and stage.by_frequency:
                known = list(map(Encoder(parent).index.__contains__, before.words))
                result = before.keep(np.logical_or(stage.keep(before), known))
            else:
                result = stage.apply(before, job)
            corpus = checked_corpus(stage, before, result)
            job.facts.update(words=len(corpus.words), tokens=int(corpus.counts.sum()))
            repeatable = is_tokenizer or (
                None
                if built_in(stage) or isinstance(stage, Withholding)
                else _repeatable(stage, before, corpus)
            )
        if repeatable is not None:
            after_round = max((phrase.round for phrase in before.phrases), default=0)
            text_stages.append(text_stage(bound.record, after_round, repeatable))
    return replace(corpus, text_stages=(*text_stages[:1], *inherited, *text_stages[1:]))


def _repeatable(stage: CorpusStage, before: Corpus, after: Corpus) -> bool | None:
    """Whether a stage rewrites a text alone as it did in the corpus. `None` if it rewrites none."""
    coined = set(after.words).difference(before.words, (phrase.word for phrase in after.phrases))
    if not (coined or before._word_maps):
        return None
    sample = before.tokens[: min(_TOKENS_REPEATED, len(before.tokens) // 4 + 1)]
    lines = np.split(sample, np.flatnonzero(sample <= LINE_END))
    with suppress(EmbzooError):
        texts = [[before.words[token] for token in line if token >= 0] for line in lines]
        alone = list(chain.from_iterable(rewrite_lines(stage, texts)))
        # The sample's last word may be joined with what follows it.
        within = (after.words[token] for token in after.tokens if token >= 0)
        if alone and all(map(eq, alone[:-1], within)):
            return True
    return False if coined else None


def make_window(stages: Sequence[Bound], seed: int, steps: Steps, corpus: Corpus) -> Window:
    window = Window(np.ones(0), seed=seed)
    for bound in stages:
        with bound.unchanged_files():
            window = checked_window(bound.stage, window, bound.stage.apply(window, corpus), corpus)
    return window


def count_window(
    _: object, seed: int, steps: Steps, corpus: Corpus, window: Window
) -> list[Counts]:
    with steps.run("count") as job:
        counts = count_pairs(corpus, window, job)
        if not counts.cells:
            raise CorpusError(
                "No two words of the corpus share a window, so there is nothing to learn from. "
                "Put several words on each line, and try a spec without subsampling: min1|win5"
            )
    return [counts]


def count_contexts(
    stages: Sequence[Bound], seed: int, steps: Steps, corpus: Corpus
) -> list[Counts]:
    stage = stages[0].stage
    with _running(steps, stages[0], seed) as job:
        blocks = checked_counts(stage, stage.count(corpus, job), corpus)
        if not blocks and stage.replaces_window:
            raise CorpusError(f"{stage.name} finds no word with a context. Use more text, or min1.")
        job.facts.update(cells=sum(b.cells for b in blocks), tokens=int(corpus.counts.sum()))
        words = int(np.count_nonzero(sum(block.totals for block in blocks)))
        job.facts.update(words=words, contexts=sum(block.shape[1] for block in blocks))
    return blocks


def associate(
    stages: Sequence[Bound], job: Job, corpus: Corpus, window: Window, *counts: list[Counts]
) -> Association:
    """What a factorizer learns from. Without a window, a word that has no context has no row."""
    blocks = [block for some in counts for block in some]
    if blocks and not window.size:
        kept = np.sum([block.totals for block in blocks], axis=0) > 0
        corpus = corpus.keep(kept)
        ends = np.append(kept, True)
        blocks = [replace(b, offsets=b.offsets[ends], totals=b.totals[kept]) for b in blocks]
    measure = next((b.stage for b in stages if isinstance(b.stage, Measure)), None)
    smooth = next(
        (checked_smoothing(b.stage) for b in stages if isinstance(b.stage, Smoothing)), None
    )
    return Association(corpus, window, blocks, measure, smooth, job)


@contextmanager
def _factorizing(
    stages: Sequence[Bound], seed: int, device: str, backend: str, steps: Steps, *inputs: Any
) -> Iterator[tuple[Association, Job]]:
    *others, bound = stages
    last = len(inputs) - len(bound.models)
    running = _running(steps, bound, seed, inputs[last:], device=device, backend=backend)
    with running as job, ExitStack() as files:
        for other in others:
            files.enter_context(other.unchanged_files())
        yield associate(others, job, *inputs[:last]), job


def factorize(stages: Sequence[Bound], *arguments: Any) -> Embedding:
    stage = stages[-1].stage
    with _factorizing(stages, *arguments) as (association, job):
        factors = _labelled(stages[-1], stage.fit(association, job), association)
        present = row_norms(factors.vectors) > 0
        if "contexts" in factors.parts:
            present |= row_norms(factors.contexts) > 0
        cause = partial(_cause_of_loss, stage, association, factors.words, present, job)
        return _only(factors, present, job, cause, _NOTABLE_LOSS)


def train_on(stages: Sequence[Bound], seed: int, same_method: bool, *arguments: Any) -> Embedding:
    """`factorize` from a parent, which is the last input."""
    *_, start, stage = (bound.stage for bound in stages)
    with _factorizing(stages, seed, *arguments[:-1]) as (association, job):
        continuation = Continuation(start, arguments[-1], association.corpus, same_method, job)
        trained = stage.fit(replace(association, start=continuation.start), job)
        return continuation.child(_labelled(stages[-1], trained, association))


def _labelled(bound: Bound, factors: Any, association: Association) -> Embedding:
    """A factorizer's result with all that the corpus and the contexts say of its rows."""
    corpus, contexts = association.corpus, association.contexts
    if isinstance(factors, Embedding) and contexts != corpus.words:
        if factors.contexts is not None and association.window.size:  # the window's come first
            factors = replace(factors, contexts=factors.contexts[: len(corpus.words)])
        elif factors.contexts is not None or (
            np.shape(factors.vectors)[1:] == (len(contexts),) and not factors.dense
        ):
            factors = replace(factors, context_words=contexts)
    result = checked_embedding(bound.stage, factors)
    if result.language_model:
        has_holes = any(HOLE in corpus.tokens[a:b] for a, b in spans(len(corpus.tokens), 1 << 20))
        header = Header(text_stage(bound.record, 0, True), corpus.words, has_holes)
        result = replace(result, language_model=result.language_model.labelled(header))
    counts = corpus.counts if result.words == corpus.words else result.counts
    return replace(result, counts=counts, phrases=corpus.phrases, text_stages=corpus.text_stages)


def _cause_of_loss(
    stage: Factorizer, association: Association, words: list[str], present: Mask, job: Job
) -> str:
    """Why most of the words without a vector have none."""
    corpus, window = association.corpus, association.window
    if words == corpus.words:
        unthinned = partial(count_pairs, corpus, Window(window.weights), replace(job, facts={}))
        if window.size and (unthinned().totals[~present] == 0).mean() >= 0.5:
            return (
                "They never share a window with another word that is kept. "
                "Put several words on each line, or add del or a lower minimum count."
            )
        if stage.form is Form.SCORES and (association.counts.totals[~present] > 0).mean() >= 0.5:
            return (
                "Their pairs all score 0, or lie outside the dimensions. "
                "Use a smaller shift, such as sppmi-k1, or more dimensions."
            )
        if window.keep is not None:
            return (
                "Subsampling dropped them or all their contexts. "
                "Write sub-t=auto, or leave sub out."
            )
    return f"{stage.name} learnt nothing of them."


def postprocess(
    stages: Sequence[Bound], seed: int, steps: Steps, embedding: Embedding, *models: Embedding
) -> Embedding:
    stage = stages[0].stage
    with _running(steps, stages[0], seed, models) as job:
        for array in embedding.to_arrays().values():
            array.flags.writeable = False
        result = checked_embedding(stage, stage.apply(embedding, job))
        if result.subwords in (None, embedding.subwords):
            spent = "subwords" in stage.spends
            result = replace(result, subwords=None if spent else _carried(embedding, result))
    if result.contexts is None and (
        result.dense or result.vectors.shape[1] != len(result.context_words or ())
    ):
        result = replace(result, context_words=None)
    result = replace(result, language_model=embedding.language_model)
    return replace(
        result, text_stages=embedding.text_stages, phrases=result.phrases or embedding.phrases
    )


def _carried(before: Embedding, after: Embedding) -> Subwords | None:
    """The subwords, under the linear map that best turns the old unit vectors into the new."""
    if before.subwords is None or not after.dense:
        return None
    index = Encoder(before).index
    rows = [row for row, word in enumerate(after.words[:_WORDS_MAPPED]) if word in index]
    old = unit(before.vectors[[index[after.words[row]] for row in rows]]).astype(np.float64)
    new = unit(after.vectors[rows])
    if old.shape == new.shape and np.allclose(old, new, atol=1e-6):
        return before.subwords if rows else None
    mapping = np.linalg.lstsq(old.T @ old, old.T @ new, rcond=1e-8)[0].astype(np.float32)
    return replace(before.subwords, table=before.subwords.table @ mapping)


def prune(steps: Steps, embedding: Embedding) -> Embedding:
    """Leave out the words whose vectors are zero. This is a step only if there are any."""
    if (present := row_norms(embedding.vectors) > 0).all():
        return embedding
    with steps.run(PRUNE) as job:
        return _only(embedding, present, job, lambda: "Their rows are all zeros.", 0)


def _only(
    embedding: Embedding, present: Mask, job: Job, cause: Callable[[], str], notable: float
) -> Embedding:
    if not present.any():
        raise BuildError("Every vector is zero. Use more text, a smaller shift or no subsampling.")
    job.facts[WITHOUT_VECTOR] = lost = int((~present).sum())
    if lost > notable * len(present):
        job.listener.noted(
            f"{lost:,} of {len(present):,} words ({lost / len(present):.0%}) get no vector. "
            f"{cause()}"
        )
    return embedding.keep(present)
