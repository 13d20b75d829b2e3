"""Seeded damage to good input, which reaches deeper into a parser than noise does."""

import copy
import os
import random

# For a longer hunt: FUZZ=20 pytest tests/fuzz
EFFORT = int(os.environ.get("FUZZ", "1"))
ODD = (None, True, 0, -1, 1.5, 2**70, "", "x", "é\0\n", [], [None], ["x"], [[]], {}, {"x": {}})


def chances(count):
    return map(random.Random, range(count * EFFORT))


def mutant(value, chance):
    """A copy of JSON data with a few parts replaced, dropped or doubled."""
    root = [copy.deepcopy(value)]
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice(list(_places(root[0])) or [(root, 0)])
        action = chance.random()
        if action < 0.7 or holder is root:
            holder[key] = copy.deepcopy(chance.choice(ODD))
        elif action < 0.9 or isinstance(holder, dict):
            del holder[key]
        else:
            holder.insert(key, holder[key])
    return root[0]


def _places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])


def garbled(text, chance, scraps):
    """The text with a few stretches cut out or replaced by scraps."""
    for _ in range(chance.randint(1, 4)):
        at = chance.randint(0, len(text))
        text = (
            text[:at] + chance.choice([text[:0], *scraps]) + text[at + chance.choice((0, 1, 9)) :]
        )
    return text
