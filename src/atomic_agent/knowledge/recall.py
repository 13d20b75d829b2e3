"""Finding notes by their words, in any script, at a cost that their number hardly changes."""

import math
import sqlite3
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

# Where the scripts start and end whose words do not end at spaces: Thai and Lao, Burmese, Khmer,
# kana, Han, Hangul, and more Han. A regular expression for them is slow to compile.
_UNSPACED = (
    "\u0e00\u0f00\u1000\u10a0\u1780\u1800\u3041\u3100\u3400\ua000\uac00\ud7b0\U00020000\U00040000"
)
_COMMON = (
    " a about after again all also am an and any are as at be been but by can could did do does "
    "for from get had has have he her here him his how i if in into is it its just let like make "
    "me more my no not now of on one or our out please say she should so some tell than that the "
    "their them then there these they this to up us use was we were what when where which who why "
    "will with would you your "
)
_STOPS = ".,;:!?\"'()。，、"
MOST_TERMS = 24
SAMPLE = 100  # of the newest notes with a term


def indexed(text: str) -> str:
    """The text as the index takes it: a run without spaces becomes its overlapping pairs."""
    if text.isascii():
        return text
    runs = _runs(_fold(text))
    return " ".join(" ".join([*_pairs(it), it[-1]]) if unspaced else it for it, unspaced in runs)


def terms(query: str) -> list[str]:
    """The words to look for. Punctuation inside a word, as in src/app.py, keeps it together."""
    found: list[str] = []
    for run, unspaced in _runs(_fold(query[:4000])):
        found += (_pairs(run) or [run]) if unspaced else [it.strip(_STOPS) for it in run.split()]
    words = [it for it in dict.fromkeys(found) if any(map(str.isalnum, it))]
    return [it for it in words if f" {it} " not in _COMMON][:MOST_TERMS]


def search(database: sqlite3.Connection, query: str, limit: int, strict: bool) -> list[int]:
    """The ids of the best notes. With `strict`, a word that many notes have is not enough.

    BM25 scores every note that matches, so a common word would cost a scan. Here each word
    brings only its newest notes, and their spread tells how rare it is.
    """
    total = database.execute("SELECT max(id) FROM notes").fetchone()[0] or 0
    words = terms(query) if total else []

    def newest(match: str) -> list[int]:
        select = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"
        return [row for (row,) in database.execute(select, [match, max(SAMPLE, limit)])]

    scores: Counter[int] = Counter()
    weights: dict[str, float] = {}
    for word in words:
        phrase = _phrase(word)
        ids = newest(phrase)
        if not ids and not strict:
            ids = newest(phrase := phrase.rstrip("*") + "*")
        if ids:
            count = len(ids) if len(ids) < SAMPLE else total * len(ids) / (total + 1 - ids[-1])
            weights[phrase] = math.log(1 + total / count)
            if not strict or count <= max(5, total / 50):
                scores.update(dict.fromkeys(ids, round(1000 * weights[phrase])))
    # An older note that has all the words, or the rarest two, is in none of those samples.
    rarest = sorted(weights, key=weights.__getitem__, reverse=True)
    for group in {tuple(rarest[:2]), tuple(rarest)} if len(rarest) > 1 and not strict else ():
        for found in newest(" ".join(group)):
            scores[found] = max(scores[found], sum(round(1000 * weights[it]) for it in group))
    if total and not strict and (not words or (len(query) < 3 and not scores)):
        select = "SELECT id FROM notes WHERE instr(lower(text), ?) ORDER BY id DESC LIMIT ?"
        return [row for (row,) in database.execute(select, [query.strip().lower(), limit])]
    best = sorted(scores, key=lambda it: (scores[it], it), reverse=True)[:limit]
    return [it for it in best if not strict or 2 * scores[it] > scores[best[0]]]


def excerpt(text: str, query: str, limit: int) -> str:
    """At most `limit` characters, from just before the first word that matches."""
    if len(text) <= limit:
        return text
    lowered = text.lower()
    places = [at for word in terms(query) if (at := lowered.find(word)) >= 0]
    start = max(0, min(min(places, default=0) - limit // 5, len(text) - limit))
    return f"{'…' * bool(start)}{text[start : start + limit]}{'…' * (start + limit < len(text))}"


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _runs(text: str) -> Iterator[tuple[str, int]]:
    for unspaced, run in groupby(text, lambda it: bisect(_UNSPACED, it) % 2):
        yield "".join(run), unspaced


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _phrase(word: str) -> str:
    lone = len(word) == 1 and not word.isascii()  # it starts a pair, or ends a run
    return '"' + word.replace('"', '""').replace("\0", " ") + '"' + "*" * lone
