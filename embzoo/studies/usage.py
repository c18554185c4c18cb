"""How words are used in groups of documents: embedding regression, with a permutation test.

An occurrence is the mean of its neighbours' vectors, all in one model's space (Rodriguez, Spirling
and Stewart 2023). Groups are compared by permuting the labels of the clusters that use the word.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.documents import document_bounds
from embzoo.artifacts.embedding import unit
from embzoo.errors import QueryError
from embzoo.model.pooling import sif_weights
from embzoo.model.ranking import best_scores
from embzoo.model.space import Space
from embzoo.runtime.job import Job, balanced_spans, derive_long_seed, spans
from embzoo.runtime.scratch import aligned_zeros
from embzoo.studies.groups import Clusters, Design, Groups
from embzoo.studies.text import ModelText

FDR = 0.05
FEWEST_CLUSTERS = 3
_DIMENSIONS = 128
_COMMON_WORDS = 10_000
_MOST_POOLS = 128
_MOST_OCCURRENCES = 20_000
_LONG_CLUSTER, _BASELINE_SAMPLE = 200, 500
_EXCEEDANCES, _NAMED_EXCEEDANCES = 40, 400
"""A p-value is settled once so many permutations reach the statistic (Besag and Clifford)."""
_FIRST_ROUND, _FEWEST_PERMUTATIONS = 1000, 20_000
_WORDS_PER_TASK = 32


@dataclass
class WordTest:
    """One word. Arrays have an entry for each group."""

    word: str
    counts: Ints
    means: Floats | None = None
    """Its mean context; zeros in a group that has too little of it."""
    effect: float | None = None
    """The squared distance between the groups' mean contexts, less what chance gives."""
    p: float | None = None
    q: float | None = None
    _sample: tuple[Floats, Floats, Ints] | None = None
    _done: int = 0
    _reached: int = 0

    @property
    def changed(self) -> bool:
        return self.q is not None and self.q <= FDR


class Usage:
    """A text in a model's space, with the groups and clusters of its documents."""

    def __init__(
        self, space: Space, text: ModelText, groups: Groups, clusters: Clusters, job: Job
    ) -> None:
        if not space.embedding.dense:
            raise QueryError("The model is sparse. Build it with svd in place of explicit.")
        self._job = job
        self.corpus: Corpus = space.encoder.encode(text.documents.corpus, job)
        bounds = document_bounds(self.corpus.tokens)
        if len(self.corpus.words) < 2 or len(bounds) != len(groups.of_documents) + 1:
            raise QueryError(
                "The model knows no words of the text, or a stage of it drops documents."
            )
        self.design = Design.of(bounds, groups, clusters, job.listener)
        self.index = dict(zip(self.corpus.words, range(len(self.corpus.words)), strict=True))
        self.vectors = space.unit_rows(space.rows(self.corpus.words))
        """Centred and of length 1, for each word of `corpus`."""
        weights = sif_weights(self.corpus.counts)
        mass = (weights * self.corpus.counts).astype(np.float32)
        self.vectors = unit(self.vectors - mass @ self.vectors / mass.sum())
        self._table = _principal_part(self.vectors) * weights[:, None]
        cells = np.arange(len(self.design.groups))
        order = np.lexsort((np.random.default_rng(0).permutation(cells), self.design.groups))
        self._priority = order.argsort()

    def test(self, words: Sequence[str] | None, min_count: int, seed: int) -> list[WordTest]:
        """Test some words, or all that are frequent enough. The q-values are over those tested."""
        frequent = range(np.count_nonzero(self.corpus.counts >= 2 * min_count))
        ids = (
            frequent if words is None else sorted({self.index[w] for w in words if w in self.index})
        )
        wanted = _EXCEEDANCES if words is None else _NAMED_EXCEEDANCES
        baselines, spool = self._baselines, self._job.spool(np.float32)

        def advance(test: WordTest, stop: int) -> None:
            from embzoo.studies.usage_kernels import permute

            assert test._sample
            own, start = derive_long_seed(seed, test.word), test._done
            found = permute(*test._sample, own, start, stop, wanted - test._reached)
            test._done, test._reached = found[0], test._reached + found[1]
            if not start:
                test.effect = found[2] - found[3] / found[0]
            settled = test._reached >= wanted
            test.p = (test._reached + (not settled)) / (test._done + (not settled))
            test._sample = None if settled else test._sample

        def advance_all(stop: int, tests: list[WordTest]) -> None:
            for test in tests:
                advance(test, stop)

        def begin(batch: list[tuple[int, Ints]]) -> list[WordTest]:
            tests = [
                self._sampled(word, positions, min_count, baselines) for word, positions in batch
            ]
            advance_all(_FIRST_ROUND, [test for test in tests if test._sample])
            return tests

        tests: list[WordTest] = []
        waiting = []
        for batch in self._job.map(begin, self._occurrences(ids)):
            tests += batch
            for test in batch:
                if test._sample:  # on disk, as nearly every word may need more permutations
                    spool.append(test._sample[0].ravel())
                    waiting.append((test, test._sample[1:]))
                    test._sample = None
            self._job.progress(len(tests) / len(ids), f"{len(tests):,} words")
        rows, start = spool.finish().reshape(-1, self._table.shape[1]), 0
        for test, (counts, sizes) in waiting:
            test._sample = np.asarray(rows[start : (start := start + len(counts))]), counts, sizes
        tested, done = [test for test in tests if test.p is not None], _FIRST_ROUND
        while active := [test for test in tested if test._sample]:
            # Once `wanted / done` passes the Benjamini-Hochberg threshold, all of these do.
            enough = wanted * len(tested) / (FDR * len(active))
            limit = min(enough, max(2 * len(tested) / FDR, _FEWEST_PERMUTATIONS))
            limit = limit if words is None else max(limit, _FEWEST_PERMUTATIONS)
            if done >= limit:
                break
            done = min(2 * done, int(1.1 * limit))
            tasks = (active[a:b] for a, b in spans(len(active), 1 + len(active) // 64))
            self._job.each(partial(advance_all, done), tasks)
        for test, q in zip(tested, _q_values([test.p or 0 for test in tested]), strict=True):
            test.q, test._sample = q, None
        by_word = {test.word: test for test in tests}
        none = np.zeros(len(self.design.names), np.int64)
        return tested if words is None else [by_word.get(w) or WordTest(w, none) for w in words]

    def by_cell(self, word: str) -> tuple[Floats, Floats, Ints]:
        """For each cell that has the word: the sum of its contexts, their number, and the group."""
        from embzoo.studies.usage_kernels import context_sums, locate

        [[(_, positions)]] = self._occurrences([self.index[word]])
        found = locate(positions, self.design.bounds, self.design.cells)
        cells, owners = np.unique(found[found >= 0], return_inverse=True)
        sums, counts = context_sums(
            self.corpus.tokens,
            self._table,
            positions[found >= 0],
            owners.astype(np.int32),
            len(cells),
        )
        return sums[counts > 0], counts[counts > 0], self.design.groups[cells][counts > 0]

    def embedded(self, means: Floats) -> Floats:
        """Mean contexts as vectors among the words' own, by the à la carte matrix."""
        return means @ self._a_la_carte[:-1] + self._a_la_carte[-1]  # type: ignore[no-any-return]

    def neighbours(self, words: Sequence[str], means: Floats, count: int) -> list[list[str]]:
        """The common words nearest to each mean context, but for its own; none for zeros."""
        size = min(len(self.vectors), _COMMON_WORDS, max(int((self.corpus.counts >= 10).sum()), 2))
        scorer, names = self._a_la_carte @ self.vectors[:size].T, self.corpus.words
        used = np.flatnonzero(means.any(1))

        def nearest(span: tuple[int, int]) -> list[list[int]]:
            scores = means[used[slice(*span)]] @ scorer[:-1] + scorer[-1]
            found = best_scores(
                lambda part: scores[:, part], len(scores), size, min(count + 1, size), 512
            )
            return found[0].tolist()  # type: ignore[no-any-return]

        rows = (row for part in self._job.map(nearest, spans(len(used), 256)) for row in part)
        found: list[list[str]] = [[] for _ in words]
        for at, row in zip(used.tolist(), rows, strict=True):
            found[at] = [names[other] for other in row if names[other] != words[at]][:count]
        return found

    def _sampled(
        self, word: int, positions: Ints, min_count: int, baselines: tuple[Floats, Ints]
    ) -> WordTest:
        from embzoo.studies.usage_kernels import centre, context_sums, distinct_cells, locate

        design = self.design
        cells = locate(positions, design.bounds, design.cells)
        positions, cells = positions[cells >= 0], cells[cells >= 0]
        ranks = self._priority[cells]
        places, sizes, counts = distinct_cells(ranks, ranks.argsort(), design.groups)
        test = WordTest(self.corpus.words[word], counts)
        sizes *= (counts >= min_count) & (sizes >= FEWEST_CLUSTERS)
        if np.count_nonzero(sizes) < 2:
            return test
        # Many cells are pooled, equally many in each pool, so that pools too can be permuted.
        per_pool = max(min(-(-sizes.max() // _MOST_POOLS), sizes[sizes > 0].min() // 20, 25), 1)
        sizes, places = np.minimum(sizes // per_pool, _MOST_POOLS), places // per_pool
        groups = design.groups[cells]
        owners = ((sizes.cumsum() - sizes)[groups] + places).astype(np.int32)
        taken = np.flatnonzero(places < sizes[groups])
        taken = taken[:: -(-len(taken) // _MOST_OCCURRENCES)]
        positions, owners, cells = positions[taken], owners[taken], cells[taken]
        sums, numbers = context_sums(
            self.corpus.tokens, self._table, positions, owners, sizes.sum()
        )
        test.means = centre(sums, numbers, sizes, owners, baselines[1][cells], baselines[0])
        if np.count_nonzero(test.means.any(1)) > 1:
            order = sizes.repeat(sizes).argsort(kind="stable")  # the last group costs nothing
            rows = sums.take(order, 0, out=aligned_zeros(sums.shape))
            test._sample = rows, numbers[order], np.sort(sizes[sizes > 0])
        return test

    def _occurrences(self, ids: Sequence[int]) -> Iterator[list[tuple[int, Ints]]]:
        """Batches of words, in rising order, with their positions."""
        from embzoo.artifacts.kernels import index_positions

        counts = self.corpus.counts
        is_range = isinstance(ids, range)
        offsets = np.concatenate([[0], np.cumsum(counts[: len(ids)])])
        load = max(self._job.memory // 64, 1 << 20)
        for first, last in balanced_spans(offsets, load) if is_range else ((i, i + 1) for i in ids):
            starts = np.concatenate([[0], np.cumsum(counts[first:last])])
            positions = np.empty(starts[-1], np.int64)
            index_positions(self.corpus.tokens, 0, first, starts[:-1].copy(), positions)
            for a, b in spans(last - first, _WORDS_PER_TASK):
                yield [(first + i, positions[starts[i] : starts[i + 1]]) for i in range(a, b)]

    @cached_property
    def _baselines(self) -> tuple[Floats, Ints]:
        """The mean context of each long cell, after one for all short ones; and each cell's row.

        Without them, a difference of style between the groups would count for every word.
        """
        from embzoo.studies.usage_kernels import context_sums, locate

        design, tokens = self.design, self.design.tokens
        is_long = tokens >= _LONG_CLUSTER
        # A group of short cells must not differ from another just by how it is treated.
        is_long &= (np.bincount(design.groups, is_long) >= np.bincount(design.groups) / 2).all()
        rows, size = is_long.cumsum() * is_long, 1 + int(is_long.sum())
        wanted = np.where(np.arange(size), 1, 100) * _BASELINE_SAMPLE
        steps = np.append((np.bincount(rows, tokens, size) // wanted).clip(1).astype(int)[rows], 1)
        sums, counts = np.zeros((size, self._table.shape[1]), np.float32), np.zeros(size)

        def add_up(span: tuple[int, int]) -> tuple[Ints, Floats, Floats]:
            positions = np.arange(*span)
            cells = locate(positions, design.bounds, design.cells)
            kept = (cells >= 0) & ((positions * 2654435761 >> 7) % steps[cells] == 0)
            used, owners = np.unique(rows[cells[kept]], return_inverse=True)
            found = positions[kept], owners.astype(np.int32), len(used)
            return used, *context_sums(self.corpus.tokens, self._table, *found)

        for used, part, numbers in self._job.map(add_up, spans(len(self.corpus.tokens), 1 << 18)):
            sums[used] += part
            counts[used] += numbers
        return sums / counts.clip(1).astype(np.float32)[:, None], rows

    @cached_property
    def _a_la_carte(self) -> Floats:
        """The least-squares map from a word's mean context to its vector (Khodak et al. 2018)."""
        from embzoo.studies.usage_kernels import context_sums

        def mean_contexts(batch: list[tuple[int, Ints]]) -> Floats:
            samples = [positions[:: 1 + len(positions) // 100] for _, positions in batch]
            owners = np.arange(len(batch), dtype=np.int32).repeat(list(map(len, samples)))
            found = np.concatenate(samples), owners, len(batch)
            sums, counts = context_sums(self.corpus.tokens, self._table, *found)
            return np.column_stack([sums / counts.clip(1)[:, None], counts > 0])

        size = min(len(self.vectors), _COMMON_WORDS)
        contexts = np.vstack(list(self._job.map(mean_contexts, self._occurrences(range(size)))))
        weighted = contexts * np.log1p(self.corpus.counts[:size, None])
        gram = weighted.T @ contexts
        ridge = 1e-3 * np.median(gram.diagonal()[gram.diagonal() > 0]) * np.eye(len(gram))
        return np.linalg.solve(gram + ridge, weighted.T @ self.vectors[:size]).astype(np.float32)


def _principal_part(vectors: Floats) -> Floats:
    """At most `_DIMENSIONS` columns, padded as the kernels need them."""
    from embzoo.studies.usage_kernels import LANES

    if vectors.shape[1] > _DIMENSIONS:
        common = vectors[:_COMMON_WORDS].astype(np.float64)
        vectors = vectors @ np.linalg.eigh(common.T @ common)[1][:, -_DIMENSIONS:].astype(
            np.float32
        )
    return np.pad(vectors, [(0, 0), (0, -vectors.shape[1] % LANES)])


def _q_values(p: list[float]) -> list[float]:
    """Benjamini and Hochberg's."""
    order, q = np.argsort(p), np.empty(len(p))
    adjusted = np.array(p)[order] * len(p) / np.arange(1, len(p) + 1)
    q[order] = np.minimum.accumulate(adjusted[::-1])[::-1]
    return q.tolist()


def ranked(tests: list[WordTest]) -> list[WordTest]:
    """Those that pass by their effect, since p favours function words; then the others by p."""
    return sorted(tests, key=lambda t: (0 if t.changed else t.p or 2, -(t.effect or 0)))
