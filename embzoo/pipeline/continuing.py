"""Training on from a stored model: what must match, where to start, and what the child keeps."""

from dataclasses import replace

import numpy as np

from embzoo.arrays import Floats, Mask
from embzoo.artifacts.association import Start
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.embedding import Embedding, row_norms, unit
from embzoo.artifacts.window import Window, count_pairs
from embzoo.contracts.catalog import Catalog
from embzoo.contracts.roles import Initialization, Tokenizer
from embzoo.contracts.stage import AUTO
from embzoo.errors import CorpusError, SpecError
from embzoo.model.encoder import Encoder
from embzoo.model.model import Model
from embzoo.runtime.job import Job
from embzoo.spec.grammar import spell
from embzoo.spec.plan import Plan, join

_FEW_KNOWN = 0.5
_REACH = 5


def suited_to(parent: Model, plan: Plan, catalog: Catalog) -> Plan:
    """The plan with the parent's dimensions for `auto`. Any other mismatch is refused."""
    embedding, method = parent.embedding, plan.factorizer
    if not embedding.dense:
        raise SpecError(f"The model {parent.id} is sparse. Start from one that svd has reduced.")
    stages, faults, width = list(plan.stages), [], embedding.vectors.shape[1]
    if "d" in method.options:
        stages[stages.index(method)] = type(method)(**method.values | {"d": width})
        if method.values["d"] not in (AUTO, width):
            faults.append(f"has {width} dimensions, not {method.values['d']}")
    own = next(stage for stage in stages if isinstance(stage, Tokenizer))
    for record in embedding.text_stages[:1]:
        stages[stages.index(own)] = theirs = catalog.instance(record)
        if theirs != own:
            faults.append(f"was tokenized by {spell(theirs)}, not by {spell(own)}")
    if faults:
        raise SpecError(
            f'The model {parent.id} {" and ".join(faults)}. This works: "{join(stages)}"'
        )
    return replace(plan, stages=tuple(stages))


class Continuation:
    """A parent, and a corpus of new text."""

    def __init__(
        self, stage: Initialization, parent: Embedding, corpus: Corpus, same_method: bool, job: Job
    ) -> None:
        self._parent, self._corpus, index = parent, corpus, Encoder(parent).index
        self._rows = np.array([index.get(word, -1) for word in corpus.words])
        self._known = known = self._rows >= 0
        coverage = float(corpus.counts[known].sum() / corpus.counts.sum())
        job.facts.update(new_words=int((~known).sum()), known_tokens=round(coverage, 4))
        if not known.any():
            raise CorpusError(
                f"The model {stage.model} knows no word of this text. Choose another."
            )
        if coverage < _FEW_KNOWN:
            job.listener.noted(
                f"The parent knows only {coverage:.0%} of the tokens, so new words will fit its "
                "space poorly. Check the language, the letter case and the tokenizer."
            )
        old = parent.estimated_counts[self._rows[known]].astype(np.float64)
        self._shares = np.ones(len(known), np.float32)
        self._shares[known] = shares = stage.shares(old, corpus.counts[known].astype(np.float64))
        if not ((shares >= 0) & (shares <= 1)).all():
            raise stage.fault("returned shares that are not from 0 to 1")
        self._has_contexts = same_method and "contexts" in parent.parts
        self.start = self._start(job)

    def _start(self, job: Job) -> Start:
        parent, known = self._parent, self._known
        vectors, contexts = parent.vectors[self._rows], None
        if self._has_contexts and parent.contexts is not None:
            contexts = parent.contexts[self._rows] * known[:, None]
        else:
            vectors = unit(vectors)
        if not known.all():
            vectors[~known] = _from_neighbours(self._corpus, vectors, known, job)
        return Start(vectors, contexts, np.sqrt(self._shares))

    def child(self, trained: Embedding) -> Embedding:
        """All words of both, by falling count. A known word moves by the new text's share."""
        parent, known, start = self._parent, self._known, self.start
        learnt = row_norms(trained.vectors) > 0
        moved, new = known & learnt, ~known & learnt
        rows, shares = self._rows[moved], self._shares[moved, None]
        counts = np.append(parent.estimated_counts, self._corpus.counts[new])
        counts[self._rows[known]] += self._corpus.counts[known]
        order = np.argsort(-counts, kind="stable")
        places = np.argsort(order)

        def merged(old: Floats, first: Floats, last: Floats, scales: Floats) -> Floats:
            table = np.empty((len(counts), old.shape[1]), np.float32)
            table[places[: len(old)]] = old
            table[places[rows]] += (last[moved] - first[moved]) * (shares * scales[moved, None])
            table[places[len(old) :]] = last[new] * scales[new, None]
            return table

        scales, contexts = np.ones(len(known), np.float32), None
        if self._has_contexts:
            assert not (
                parent.contexts is None or start.contexts is None or trained.contexts is None
            )
            contexts = merged(parent.contexts, start.contexts, trained.contexts, scales)
        else:
            scales = row_norms(parent.vectors)[self._rows]
            scales[new] = parent.rare_length / row_norms(trained.vectors[new])
        words = parent.words + [self._corpus.words[row] for row in np.flatnonzero(new).tolist()]
        return replace(
            trained,
            words=[words[row] for row in order.tolist()],
            vectors=merged(parent.vectors, start.vectors, trained.vectors, scales),
            contexts=contexts,
            counts=None if parent.counts is None else counts[order],
            subwords=parent.subwords,
        )


def _from_neighbours(corpus: Corpus, vectors: Floats, known: Mask, job: Job) -> Floats:
    """A first vector for each new word: the mean, moved towards the words that go with it."""
    counts = count_pairs(corpus, Window(np.ones(_REACH)), replace(job, facts={}))
    rows, totals = counts.to_scipy()[np.flatnonzero(~known)].tocoo(), counts.totals
    expected = totals[~known][rows.row] * totals[rows.col] / totals.sum()
    ppmi = np.log(rows.data / expected).clip(0)
    rows.data = (ppmi * np.sqrt(rows.data) * known[rows.col]).astype(np.float32)
    mean = vectors[known].mean(0)
    centred = vectors - mean
    return mean + unit(rows @ unit(centred)) * np.median(row_norms(centred[known]))  # type: ignore[no-any-return]
