"""Reading alone: one text in every form, and a text that keeps bringing new words."""

import csv
import gzip
import json
import shutil
import sys
import time
from collections import Counter

import numpy as np
from harness import HERE, Run, report

from embzoo.corpus.encode import encode
from embzoo.corpus.sources import find_source
from embzoo.pipeline.executor import Steps
from embzoo.plugin.formats import default_tokenizer
from embzoo.runtime.resources import open_job


def _read(bench, name, corpus, threads=None, **reading):
    scratch = bench.new_home()
    with open_job(scratch, threads=threads) as job, (steps := Steps(job)).run("read") as job:
        began = time.perf_counter()
        documents = encode(find_source(corpus, **reading), job)
        chunks, tokens = len(documents.corpus.words), documents.describe(job)["tokens"]
        seconds = time.perf_counter() - began
    shutil.rmtree(scratch)
    rate = tokens / seconds / 1e6
    print(f"{name}: {rate:.0f}M tokens a second, {chunks:,} distinct", flush=True)
    return Run(name, seconds, steps.records[0]["peak_memory"])


def write_forms(text, folder):
    """The text as other kinds of corpus."""
    import pyarrow as pa
    from pyarrow import parquet

    content = text.read_text()
    lines, words = content.splitlines(), content.split()
    short = (" ".join(words[at : at + 5]) + "\n" for at in range(0, len(words), 5))
    (folder / "short.txt").write_text("".join(short))
    (folder / "long.txt").write_text(content.replace("\n", " "))
    (folder / "a.txt.gz").write_bytes(gzip.compress(content.encode(), 1))
    (folder / "files").mkdir()
    for at in range(0, len(lines), 20):
        (folder / "files" / f"{at:07}.txt").write_text("\n".join(lines[at : at + 20]))
    with (folder / "a.csv").open("w", newline="") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        rows.writerows([("n", "text"), *enumerate(lines)])
    records = (json.dumps({"n": n, "text": line}) for n, line in enumerate(lines))
    (folder / "a.jsonl").write_text("\n".join(records))
    parquet.write_table(pa.table({"n": range(len(lines)), "text": lines}), folder / "a.parquet")


def read_forms(bench, text, folder):
    _read(bench, "warming up", [["a"]]), _read(bench, "warming up", None)
    forms = {
        "text": text,
        "lines of 5 tokens": folder / "short.txt",
        "one line": folder / "long.txt",
        "10,000 files": folder / "files",
        "xz": bench.data / "corpora" / "enwiki-17m.txt.xz",
        **{kind: next(folder.glob(f"a*.{kind}")) for kind in ("gz", "csv", "jsonl", "parquet")},
    }
    runs = [_read(bench, "text, one thread", text, 1)]
    runs += [_read(bench, name, corpus) for name, corpus in forms.items()]
    runs.append(_read(bench, "csv, where", folder / "a.csv", where="n >= 0"))
    lists = [line.split() for line in text.read_text().splitlines()]
    report("Reading enwiki-17m", *runs, _read(bench, "token lists", lists))


def bench_reading(bench):
    """The benchmark corpus as text, in compressed files, as tables and as token lists."""
    folder = bench.new_home()
    write_forms(bench.corpus(), folder)
    read_forms(bench, bench.corpus(), folder)


def write_zipf(path, tokens, words):
    """Lines of 100 six-letter words, whose counts fall as 1/rank."""
    random, step = np.random.default_rng(0), 1_000_000
    spellings = random.integers(ord("a"), ord("z") + 1, (words, 7), np.uint8)
    spellings[:, 6] = ord(" ")
    with path.open("wb") as file:
        for _ in range(tokens // step):
            block = spellings[(words ** random.random(step)).astype(np.int64) - 1]
            block[99::100, 6] = ord("\n")
            file.write(block.data)
    return path


def bench_vocabulary(bench):
    """Reading 100 million tokens as the vocabulary grows, then a billion."""
    _read(bench, "warming up", None)
    sizes = [(10**8, 10**5), (10**8, 10**6), (10**8, 10**7), (10**9, 10**7)]
    runs = []
    for tokens, words in sizes:
        path = write_zipf(bench.work / "zipf.txt", tokens, words)
        runs.append(_read(bench, f"{tokens // 10**6}M tokens of {words:,}", path))
    report("Reading as the vocabulary grows", *runs)


def bench_readers(bench):
    """Megabytes a second of each reader, on the small Wikipedia in its format."""
    sys.path.append(str(HERE.parent))
    import formats

    lines = bench.corpus("simplewiki-2m").read_text().splitlines()
    documents = [lines[at : at + 20] for at in range(0, len(lines), 20)]
    for writer in formats.WRITERS:
        _read(bench, "warming up", writer(bench.new_home(), documents[:2]))
        path = writer(folder := bench.new_home(), documents)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        seconds, text = _read(bench, writer.__name__, path).seconds, sum(map(len, lines))
        print(
            f"  {size / seconds / 1e6:.0f} MB of file a second, {text / seconds / 1e6:.0f} of text"
        )


def bench_treebanks(bench):
    """The share of the treebanks' surface words that `words` cuts alike from the running text."""
    import conllu

    tokenizer = default_tokenizer()
    for path in sorted((bench.data / "formats").glob("*.conllu.gz")):
        alike = total = 0
        for sentence in conllu.parse(gzip.decompress(path.read_bytes()).decode()):
            ranges = [t["id"] for t in sentence if isinstance(t["id"], tuple)]
            inside = {n for first, _, last in ranges for n in range(first, last + 1)}
            forms = (t["form"] for t in sentence if t["id"] not in inside and t["upos"] != "PUNCT")
            theirs = Counter(form.replace("İ", "i").lower().strip("'’-") for form in forms)
            chunks = sentence.metadata["text"].split()
            ours = Counter(word for chunk in chunks for word in tokenizer.tokenize(chunk))
            alike, total = alike + (ours & theirs).total(), total + theirs.total()
        print(path.name, f"{alike / total:.1%} of {total:,}")
