"""The results of stages as cache entries, and back."""

from typing import Any

from embzoo.compute.job import Job
from embzoo.corpus.phrase import Phrase
from embzoo.corpus.stream import Corpus
from embzoo.model.embedding import Embedding
from embzoo.pipeline.cache import Entry


def corpus_entry(corpus: Corpus) -> Entry:
    return Entry({"tokens": corpus.tokens, "counts": corpus.counts}, (corpus.words, corpus.phrases))


def entry_corpus(entry: Entry, job: Job) -> Corpus:
    words, phrases = entry.data
    return Corpus(words, entry.arrays["counts"], entry.arrays["tokens"], job, _phrases(phrases))


def embedding_entry(embedding: Embedding) -> Entry:
    return Entry(embedding.to_arrays(), (embedding.words, embedding.phrases))


def entry_embedding(entry: Entry) -> Embedding:
    words, phrases = entry.data
    return Embedding.from_arrays(words, entry.arrays, _phrases(phrases))


def _phrases(rows: Any) -> tuple[Phrase, ...]:
    return tuple(Phrase(*row) for row in rows)
