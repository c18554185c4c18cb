"""The Word Embedding Association Test (Caliskan et al. 2017), and words on an axis."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TypeAlias, Unpack

import numpy as np

from embzoo.arrays import Floats
from embzoo.corpus.sources import CorpusLike
from embzoo.display import PValue, cell
from embzoo.errors import DataError, QueryError
from embzoo.io.files import read_text
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.plotting.figures import check_picture, check_rows
from embzoo.plotting.intervals import plot_axis
from embzoo.registry.registry import load
from embzoo.runtime.job import WarningListener
from embzoo.studies.resampling import Estimate, Resampling, around, resample

WordList: TypeAlias = str | os.PathLike[str] | Sequence[str]
MOST_WORDS = 5000
_PERMUTATIONS = 50_000
_MOST_ENUMERATED = 2_000_000


@dataclass(frozen=True)
class Association:
    word: str
    targets: int
    """Which list it is from: 0 or 1."""
    association: float
    """Its mean cosine with the first attributes, less that with the second."""
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Bias:
    model: str
    effect: float | None
    """`None` if all the associations are equal."""
    p: float
    """One-sided: how often a random split of the words gives as large a statistic."""
    statistic: float
    interval: tuple[float, float] | None
    """95%, for the effect, from resampling the corpus."""
    runs: int
    words: list[Association]
    missing: list[str]


def bias(
    model: Model | str,
    targets: Sequence[WordList] | WordList,
    attributes: Sequence[WordList],
    *,
    runs: int = 20,
    corpus: CorpusLike = None,
    plot: str | os.PathLike[str] | None = None,
    **options: Unpack[Resampling],
) -> Bias:
    """Whether targets X lean more to attributes A than to B, compared with targets Y.

    Each list is a file, words with commas between them, or a list of words. With X alone, the
    attributes are compared by their mean cosine with X. A model that has a corpus is built `runs`
    more times for the intervals; 0 skips that.
    """
    loaded = load(model, registry=options.get("registry"))
    tell = (options.get("listener") or WarningListener()).noted
    lists = [_lists(targets, single=True), _lists(attributes, single=False)]
    if len(lists[0]) not in (1, 2) or len(lists[1]) != 2:
        raise QueryError("Give one or two lists of targets, and two lists of attributes.")
    missing: list[str] = []
    known = [[_known(loaded, words, missing) for words in side] for side in lists]
    for side in known:
        if len(side) > 1 and (both := set(side[0]) & set(side[1])):
            raise QueryError(
                f"{min(both)!r} is in both lists that are compared. Take it out of one."
            )
    if missing:
        tell(
            f"The model lacks {len(missing):,} of the words, which are left out: "
            f"{', '.join(missing)}."
        )
    words = [(word, place) for place, own in enumerate(known[0]) for word in own]
    if plot is not None:
        check_picture(plot)
        check_rows(len(words), 200, "words")
    measure = partial(_figures, known[0], known[1])
    whole, (scores, size) = measure(loaded), _compared(known[0], known[1], loaded)
    samples = np.zeros((0, len(whole)))
    if runs and loaded.manifest["corpus"]:
        samples = np.array(resample(measure, loaded, corpus, runs=runs, **options).values)
        if lacking := int(np.isnan(samples).any(1).sum()):
            tell(f"{lacking} of the {runs} runs lacked some of the target words, and did without.")
    effect, *places = (
        around(value, column) for value, column in zip(whole, samples.T, strict=True)
    )
    result = Bias(
        model=loaded.id,
        effect=None if math.isnan(whole[0]) else float(whole[0]),
        p=_p_value(scores, size, options.get("seed", 0)),
        statistic=float(scores[:size].sum() - scores[size:].sum()),
        interval=_bounds(effect),
        runs=len(samples),
        words=[
            Association(word, place, float(value), _bounds(estimate))
            for (word, place), value, estimate in zip(words, whole[1:], places, strict=True)
        ],
        missing=missing,
    )
    if plot is not None:
        sets = [
            {word: one for (word, place), one in zip(words, places, strict=True) if place == side}
            for side in range(len(known[0]))
        ]
        p = cell(PValue(result.p))
        title = f"Effect size {whole[0]:.2f}, p {'< 0.001' if '<' in p else f'= {p}'}"
        plot_axis(title, [", ".join(own) for own in known[1]], sets, plot)
    return result


def _bounds(estimate: Estimate) -> tuple[float, float] | None:
    return None if estimate.low is None or estimate.high is None else (estimate.low, estimate.high)


def _lists(given: Sequence[WordList] | WordList, single: bool) -> list[list[str]]:
    """Targets that are just a list of words are one list."""
    if isinstance(given, str | os.PathLike):
        return [read_words(given)]
    are_words = all(isinstance(one, str) and "," not in one and not _is_path(one) for one in given)
    return [read_words(given)] if single and are_words else list(map(read_words, given))  # type: ignore[arg-type]


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or bool(re.fullmatch(r"[^,]*\.(txt|csv|tsv)", text))  # noqa: PTH113


def read_words(given: WordList) -> list[str]:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given)):
        lines = read_text(Path(given).expanduser()).split("\n")
        given = ",".join(line for line in lines if not line.startswith("# "))
    parts = re.split(r"[,;\t\n]", given) if isinstance(given, str) else given
    words = [word for part in parts if (word := str(part).strip().strip('"').strip())]
    if len(words) > MOST_WORDS:
        raise DataError(f"A list may have {MOST_WORDS:,} words, not {len(words):,}.")
    return words


def _known(model: Space, words: list[str], missing: list[str]) -> list[str]:
    spellings = dict(zip(words, model.respell(words, lambda _: None), strict=True))
    missing += [word for word, spelled in spellings.items() if spelled not in model]
    if known := [word for word in dict.fromkeys(spellings.values()) if word in model]:
        return known
    raise QueryError(
        f"The model knows no word of the list {', '.join(words[:8])!r}. "
        "Give a file, or words with commas between them."
    )


def _cosines(first: list[list[str]], second: list[list[str]], space: Space) -> Floats:
    """NaN for a word that the model lacks."""

    def units(lists: list[list[str]]) -> Floats:
        words = [word for own in lists for word in own]
        rows = np.array([space.index.get(word, 0) for word in words])
        return np.where(
            [[word in space] for word in words], space.unit_rows(rows).astype(float), np.nan
        )

    return units(first) @ units(second).T


def _mean(values: Floats) -> Floats:
    """Along the last axis, without the NaNs."""
    counts = (~np.isnan(values)).sum(-1)
    return np.nansum(values, -1) / np.where(counts, counts, np.nan)  # type: ignore[no-any-return]


def _associations(targets: list[list[str]], attributes: list[list[str]], space: Space) -> Floats:
    cosines, size = _cosines(targets, attributes, space), len(attributes[0])
    return _mean(cosines[:, :size]) - _mean(cosines[:, size:])


def _compared(
    targets: list[list[str]], attributes: list[list[str]], space: Space
) -> tuple[Floats, int]:
    """The scores of two lists of words, and the length of the first."""
    if len(targets) == 2:
        return _associations(targets, attributes, space), len(targets[0])
    return _mean(_cosines(attributes, targets, space)), len(attributes[0])


def _figures(targets: list[list[str]], attributes: list[list[str]], space: Space) -> Floats:
    """The effect size, and then each target's association."""
    scores, size = _compared(targets, attributes, space)
    deviation = np.sqrt(_mean((scores - _mean(scores)) ** 2))
    effect = (_mean(scores[:size]) - _mean(scores[size:])) / (deviation or np.nan)
    return np.append(effect, _associations(targets, attributes, space))


def _p_value(scores: Floats, size: int, seed: int) -> float:
    """Over all splits, or over random ones if those are too many."""
    observed = scores[:size].sum() - 1e-12
    if math.comb(len(scores), size) * size <= _MOST_ENUMERATED:
        splits = np.array(list(combinations(range(len(scores)), size)))
        return float(np.mean(scores[splits].sum(1) >= observed))
    random, rows = np.random.default_rng(seed), np.tile(scores, (1000, 1))
    draws = (random.permuted(rows, axis=1)[:, :size].sum(1) for _ in range(_PERMUTATIONS // 1000))
    return float((1 + sum((sums >= observed).sum() for sums in draws)) / (1 + _PERMUTATIONS))
