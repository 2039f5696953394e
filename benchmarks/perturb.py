"""Ways in which a listed name reaches a bank altered. Each returns None for a name that it does not apply to."""

import re
from collections.abc import Callable
from random import Random
from string import ascii_lowercase

# Written apart from the `sounds` seed, and with pairs that it lacks.
_SWAPS = """
kh:h kh:ch kh:k q:k q:g ou:u u:ou u:o o:u ee:i i:ee y:i i:y y:j j:dj j:g zh:j sh:ch sh:sch v:w w:v
ph:f f:ph ks:x x:ks ss:s s:ss mm:m ll:l ei:ey ai:ay a:e e:a e:i ov:off z:s ts:z dh:z th:s gh:g
"""
_ROMANISATIONS = [pair.split(":") for pair in _SWAPS.split()]
_FORM = re.compile(r",? (ltd|limited|llc|inc|co|company|corp|corporation|s\.?a|gmbh|jsc|ltda)\.?$")


def _spoken(name: str) -> list[str]:
    family, _, given = name.partition(", ")
    return f"{given} {family}".split()


def _typo(name: str, person: bool, dice: Random) -> str | None:
    places = [at for word in re.finditer("[a-z]{4,}", name) for at in range(word.start(), word.end() - 1)]
    if not places:
        return None
    at, letter = dice.choice(places), dice.choice(ascii_lowercase)
    here, following = name[at], name[at + 1]
    slips = [following, letter + following, here + letter + following, following + here]
    return name[:at] + dice.choice(slips) + name[at + 2 :]


def _order(name: str, person: bool, dice: Random) -> str | None:
    words = name.replace(",", "").split()
    if not person or len(words) < 2:
        return None
    return " ".join(_spoken(name) if ", " in name else [words[-1], *words[:-1]])


def _dropped(name: str, person: bool, dice: Random) -> str | None:
    family, comma, given = name.partition(", ")
    first, *middle = (given if comma else name).split()
    if not comma and middle:
        family = middle.pop()
    if not person or not middle:
        return None
    middle.pop(dice.randrange(len(middle)))
    return " ".join([first, *middle, family])


def _romanised(name: str, person: bool, dice: Random) -> str | None:
    possible = [(old, new) for old, new in _ROMANISATIONS if old in name]
    if not person or not possible:
        return None
    for old, new in dice.sample(possible, min(2, len(possible))):
        name = name.replace(old, new, 1)
    return name


def _spacing(name: str, person: bool, dice: Random) -> str | None:
    gaps = [gap.start() for gap in re.finditer("(?<=[a-z])[ -](?=[a-z])", name)]
    long = [word.start() + 4 for word in re.finditer("[a-z]{8,}", name)]
    options = [name[:at] + name[at + 1 :] for at in gaps] + [f"{name[:at]} {name[at:]}" for at in long]
    return dice.choice(options) if options else None


def _legal_form(name: str, person: bool, dice: Random) -> str | None:
    forms = ["", " ltd", " limited", " l.l.c.", " joint stock company"]
    return None if person or not _FORM.search(name) else _FORM.sub(dice.choice(forms), name)


def _clipped(name: str, person: bool, dice: Random) -> str | None:
    """A payment message has 35 characters for a name."""
    return name[:35] if len(name) > 35 else None


def _two(name: str, person: bool, dice: Random) -> str | None:
    changed = _order(name, person, dice) or _legal_form(name, person, dice)
    return changed and _typo(changed, person, dice)


PERTURBATIONS: dict[str, Callable[[str, bool, Random], str | None]] = {
    "typo": _typo,
    "word order": _order,
    "dropped middle name": _dropped,
    "two romanisation changes": _romanised,
    "spacing": _spacing,
    "legal form": _legal_form,
    "clipped at 35 characters": _clipped,
    "typo, and order or legal form": _two,
}
