"""Seeded noise and damage, for the properties of parsers."""

ROUNDS = 150
PIECES = [
    *"\0\n\r\t \"',;:./\\-+[]{}%@=&*!#0179aZé²٣\uff0e\u202e\ufeff😀",
    "..",
    "%2e",
    "null",
    "9" * 20,
]
VALUES = [None, True, -1, 0, 1.5, 2**70, "", "x", "\ud800", [], [None], {}, {"": {}}]


def noise(rng, pieces=PIECES, most=8):
    return "".join(rng.choices(pieces, k=rng.randrange(most)))


def damaged(rng, content):
    """With a bit flipped, or a stretch cut off, dropped, doubled or replaced."""
    start = rng.randrange(len(content))
    end = start + rng.choice([1, 1, 2, 8, 200])
    head, middle, tail = content[:start], content[start:end], content[end:]
    if isinstance(content, bytes):
        flipped, other = bytes([middle[0] ^ 1 << rng.randrange(8)]), noise(rng).encode()
    else:
        flipped, other = chr(ord(middle[0]) ^ 1 << rng.randrange(7)), noise(rng)
    edits = (flipped + middle[1:], middle[:0], middle * 2, other, other + middle)
    return rng.choice([head, *(head + edit + tail for edit in edits)])


def reshaped(rng, value):
    """JSON in which one value is missing or of another kind."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(VALUES)
    value, at = value.copy(), rng.choice([*value] if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[at]
    else:
        value[at] = reshaped(rng, value[at])
    return value
