"""How one word may stand for another, and what that takes from a score of 1."""

import re

from rapidfuzz.distance import OSA, Prefix

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import Word

Likeness = tuple[str, float]

SAME, SOUND, SPACING = ("same", 0.0), ("sound", 0.015), ("spacing", 0.015)
SCRIPT, VOWELS, NICKNAME = ("script", 0.04), ("vowels", 0.08), ("nickname", 0.08)
CLIPPED, INITIAL, SIMILAR = ("clipped", 0.08), ("initial", 0.11), ("similar", 0.15)
PATRONYMIC, ARTICLE, ENDING = ("patronymic", 0.06), ("article", 0.04), ("ending", 0.08)
MISSPELT_FORM, CLIPPED_FORM = ("misspelt legal_form", 0.03), ("clipped", 0.01)
# Up to this length, a word in an organisation's name is taken for initials, where every letter counts.
_ACRONYM = 3


def same(left: Word, right: Word, person: bool) -> Likeness | None:
    if left.text == right.text:
        return SAME
    if left.sound == right.sound and (person or min(len(left.text), len(right.text)) > _ACRONYM):
        return SOUND
    return None


def alike(left: Word, right: Word, person: bool, across_scripts: bool, lexicon: Lexicon) -> Likeness | None:
    """The cheapest explanation of two words that do not sound the same."""
    shorter, longer = sorted((len(left.written), len(right.written)))
    digits = not (left.written.isalpha() or right.written.isalpha())
    if shorter < 2 or digits or left.role == right.role == "number":
        return None
    consonants = len(left.skeleton) if left.skeleton == right.skeleton else 0
    if across_scripts and consonants:
        return SCRIPT
    if person and right.sound in lexicon.nicknames.get(left.sound, ()):
        return NICKNAME
    if person and _same_father(lexicon.father(left.text), lexicon.father(right.text)):
        return PATRONYMIC
    if longer <= _ACRONYM and not person:
        return None
    if shorter >= 5 and any(
        a.text in (f"al{b.text}", f"el{b.text}") for a, b in ((left, right), (right, left))
    ):
        return ARTICLE
    typed = OSA.distance(left.written, right.written, score_cutoff=3)
    edits = min(typed, OSA.distance(left.sound, right.sound, score_cutoff=3))
    if all(word.sound in lexicon.bands or word.role == "generic" for word in (left, right)):
        # Mark and Mary, or Iran and Iraq, are two words, not a slip.
        if left.role == right.role == "generic" and _one_stem(left, right):
            return ENDING
        return SIMILAR if edits == 1 and left.role != "place" else None
    found = [VOWELS] if consonants >= 3 and _vowels_differ(left.sound, right.sound, edits) else []
    if not person and _one_stem(left, right):
        found.append(ENDING)
    # A new spelling or a slip may change the first sound, but a word that needs both is more often another.
    start = 0.04 * (left.sound[:1] != right.sound[:1] and left.text[0] != right.text[0])
    if edits <= 1 and longer >= 3:
        cost = round(max(0.04, 0.48 / longer), 3)
        found.append(("typo", cost) if typed <= 1 else ("sound and typo", cost + 0.02 + start))
    elif edits == 2 and shorter >= 5 and longer >= 6:
        slips = 1.15 if OSA.distance(left.skeleton, right.skeleton) <= 1 else 1.7
        found.append(("typos", round(max(0.1, slips / longer) + start, 3)))
    elif across_scripts and edits <= longer // 2 and OSA.distance(left.skeleton, right.skeleton) == 1:
        found.append(SIMILAR)
    return min(found, key=lambda likeness: likeness[1], default=None)


def _one_stem(left: Word, right: Word) -> bool:
    """Trade and Trading, Metallurgy and Metallurgical, or Trans and Transport."""
    stem = Prefix.similarity(left.text, right.text)
    shorter, longer = sorted(len(word.text) - stem for word in (left, right))
    if "generic" in (left.role, right.role):
        return stem >= 4 and (shorter == 0 or longer <= 3)
    return stem >= 7 and shorter <= 2 and longer <= 5


def _same_father(left: str | None, right: str | None) -> bool:
    """A patronymic is translated along with the name in it: Nikolaevich is Mykolayovych."""
    if not (left and right and left[-1] == right[-1]):
        return False
    return OSA.distance(left, right) <= max(len(left), len(right)) // 4


def _vowels_differ(left: str, right: str, edits: int) -> bool:
    """For sounds with one skeleton. The more they differ, the closer their consonants must be."""
    one, other = (re.sub("[aeiou]", "", sound) for sound in (left, right))
    same_ending = (one[-1] == left[-1]) == (other[-1] == right[-1])
    return same_ending and (edits <= 2 or (edits == 3 and one == other and len(one) > 3))
