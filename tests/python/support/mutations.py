"""Seeded small changes to good inputs, for the parsers that the project wrote."""

import random
import re


def mutants(texts, odd, seed, count):
    """Each is one of `texts` with a few pieces dropped, repeated, or replaced by another text's or an odd one."""
    dice = random.Random(seed)
    split = [re.findall(r"\w+\s*|\W\s*", text) for text in texts]
    for _ in range(count):
        pieces = list(dice.choice(split))
        for _ in range(dice.choice([1, 1, 1, 2, 4])):
            other, at = dice.choice(split), dice.randrange(len(pieces) + 1)
            start = dice.randrange(len(other))
            new = [
                [],
                [dice.choice(odd)],
                other[start : start + dice.choice([1, 1, 3, 8])],
                pieces[at : at + 2] * 2,
            ]
            pieces[at : at + dice.choice([0, 1, 1, 2])] = dice.choice(new)
        yield "".join(pieces)
