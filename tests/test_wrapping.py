"""Hard-wrapped text is joined into paragraphs, and lines that stand alone are not."""

import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from embzoo.corpus import batches
from embzoo.corpus.wrapping import is_wrapped
from reading import content_hash, texts, write

WORDS = [
    "a", "of", "the", "and", "old", "rain", "river", "house", "window", "morning", "government",
    "understand", "well", "known",
]  # fmt: skip


def words(draw, least, most):
    return " ".join(draw.choices(WORDS, k=draw.randint(least, most)))


def sentence(draw):
    return f"{words(draw, 3, 9)}, {words(draw, 2, 12)}.".capitalize()


def prose(seed=0, count=12):
    draw = random.Random(seed)
    return [" ".join(sentence(draw) for _ in range(draw.randint(2, 8))) for _ in range(count)]


def wrapped(paragraphs, width=70):
    return "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)


APART = {
    "sentences": sentence,
    "bare sentences": lambda draw: words(draw, 4, 14),
    "sentences of one length": lambda draw: f"{words(draw, 12, 12)}.".capitalize(),
    "verse": lambda draw: words(draw, 7, 9).capitalize() + draw.choice(["", ",", ";", ", oh"]),
    "free verse": lambda draw: words(draw, 2, 9) + draw.choice(["", "", ", oh"]),
    "subtitles": lambda draw: draw.choice(["- ", ""]) + words(draw, 2, 7) + draw.choice(["", "?"]),
    "clicks": lambda draw: " ".join(f"i{draw.randrange(999)}" for _ in range(draw.randint(1, 20))),
    "even clicks": lambda draw: " ".join(f"i{draw.randrange(999):03}" for _ in range(14)),
    "baskets": lambda draw: words(draw, 1, 5).replace(" ", ","),
}


@given(st.integers(0, 10**6), st.integers(40, 120))
def test_wrapped_text_gives_its_paragraphs(tmp_path, seed, width):
    path = write(tmp_path / "a.txt", wrapped(prose(seed), width))
    assert texts(path) == prose(seed)


@pytest.mark.parametrize("kind", APART)
@pytest.mark.parametrize("stanza", [4, 1000])
def test_lines_that_stand_alone_stay_apart(kind, stanza):
    for draw in map(random.Random, range(30)):
        lines = (APART[kind](draw) + "\n" * (1 + (n % stanza == stanza - 1)) for n in range(60))
        assert not is_wrapped("".join(lines).encode())


def test_one_word_on_each_line_is_running_text(tmp_path):
    path = write(tmp_path / "a.txt", "\n\n".join(prose()).replace(" ", "\n"))
    assert texts(path) == prose()


@pytest.mark.parametrize("size", [300, 1 << 20])
def test_hyphens_at_line_ends(tmp_path, monkeypatch, size):
    monkeypatch.setattr(batches, "BATCH_BYTES", size)
    whole = "the government, a well-known Anglo-Saxon co-op of 1990-1995 and unseen members"
    broken = (
        "the govern-\nment, a well-\r\n  known Anglo-\nSaxon co-\nop of 1990-\n1995 and un-\nseen "
        "mem\xad\nbers"
    )
    known = "well known co-op government\n\n"
    paths = [
        write(tmp_path / f"{n}.txt", known + "".join(f"{'x' * at} {text}\n\n" for at in range(60)))
        for n, text in enumerate([whole, broken])
    ]
    assert len({content_hash(path, unit="paragraph") for path in paths}) == 1
    assert "the govern-" in texts(paths[1], unit="line")[1]


def test_the_choice_is_noted_recorded_and_can_be_overridden(tmp_path):
    path = write(tmp_path / "a.txt", wrapped(prose()))
    with pytest.warns(embzoo.EmbzooWarning, match="--unit line"):
        model = embzoo.build("explicit", path)
    assert model.manifest["corpus"]["unit"] == "paragraph" and embzoo.rebuild(model).identical
    assert model.id == embzoo.build("explicit", path, unit="paragraph").id
    assert model.id != embzoo.build("explicit", path, unit="line").id


def test_each_file_of_a_folder_is_judged_and_a_short_one_follows_the_rest(tmp_path):
    lines = [sentence(draw) for draw in map(random.Random, range(20))]
    for n in range(3):
        write(tmp_path / "a" / f"{n}.txt", wrapped(prose(n)))
    write(tmp_path / "a" / "3.txt", "a short\nnote")
    write(tmp_path / "a" / "4.txt", "\n".join(lines))
    poem = [APART["verse"](draw) for draw in map(random.Random, range(14))]
    write(tmp_path / "a" / "5.txt", "\n".join(poem))
    assert texts(tmp_path / "a") == [*prose(0), *prose(1), *prose(2), "a short note", *lines, *poem]
    model = embzoo.build("explicit", tmp_path / "a")
    assert model.manifest["corpus"]["unit"] == "auto" and embzoo.rebuild(model).identical
