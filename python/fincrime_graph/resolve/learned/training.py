"""Learns a model from unlabelled records, by expectation-maximisation over their candidate pairs.

Pairs that share no key are taken to be unrelated. The chance of agreeing by accident comes from term
frequencies and random pairs, so the choice of keys does not bias it.
"""

from dataclasses import dataclass, replace

import numpy as np

from fincrime_graph.resolve.learned.candidates import Candidates, Key
from fincrime_graph.resolve.learned.field import BLANK, level_of
from fincrime_graph.resolve.learned.levels import AT_MOST, RELATIONS, SAME_PARTY, SCALES, Relation
from fincrime_graph.resolve.learned.model import NAME_PARTS, Model
from fincrime_graph.resolve.learned.parties import Outcomes, Parties
from fincrime_graph.resolve.matching.arrays import Array, firsts, pack

TRAINING_PAIRS, RANDOM_PAIRS = 60_000, 20_000
ROUNDS = 15
# What is believed beforehand counts as this many pairs, and as this many records.
PRIOR_PAIRS, PRIOR_RECORDS = 50, 100
# Relatives may be absent from the first load and arrive later, so this much of what is believed of them stays.
RELATED_AT_LEAST = 0.25
_LEAST = 1e-6


@dataclass(frozen=True)
class Labels:
    """Pairs of records that a person has judged."""

    left: Array
    right: Array
    is_match: Array


def train(parties: Parties, keys: list[Key], candidates: Candidates, labels: Labels | None = None) -> Model:
    step = max(1, len(candidates.left) // TRAINING_PAIRS)
    left, right = candidates.left[::step], candidates.right[::step]
    # How many candidate pairs each one here stands for.
    stands_for = np.full(len(left), float(step))
    judged = np.zeros(0, bool)
    if labels:
        left, right, judged = np.append(labels.left, left), np.append(labels.right, right), labels.is_match
        stands_for = np.append(np.ones(len(judged)), stands_for)
    found = parties.compare(left, right)
    lone = sum(outcome != BLANK for name, outcome in found.items() if name not in NAME_PARTS) == 0
    model = untrained(parties, keys)
    for _ in range(ROUNDS):
        odds = np.exp2(model.evidence(found).clip(-60, 100).astype(float))
        odds[: len(judged)][~judged, 0] = 0
        # Names alone cannot tell a relative from the party itself.
        odds[lone, 1:] = 0
        beliefs = odds / (1 + odds.sum(axis=1, keepdims=True))
        beliefs[: len(judged)][judged] = np.eye(odds.shape[1])[0]
        model = _refit(model, found, beliefs * stands_for[:, None], ~lone / step)
    return model


def untrained(parties: Parties, keys: list[Key]) -> Model:
    rng = np.random.default_rng(0)
    left, right = rng.integers(0, parties.count, (2, min(RANDOM_PAIRS, parties.count**2)), dtype=np.int32)
    model = _believing(
        parties.kind, parties.count, parties.compare(left[left != right], right[left != right])
    )
    excess = (
        {"both_names": _rounded(np.array([_namesake_excess(parties)]))} if parties.kind == "person" else {}
    )
    filled = {name: field.held.fill_rate for name, field in parties.fields.items()}
    return replace(model, keys=keys, chance=model.chance | excess, filled=filled)


def vetoing(parties: Parties) -> Model:
    """A model that has seen no records, so that it is the same for any of them. It trusts every veto."""
    nobody = np.zeros(0, np.int32)
    model = _believing(parties.kind, PRIOR_RECORDS, parties.compare(nobody, nobody))
    return replace(model, filled=dict.fromkeys(parties.fields, 1.0))


def _believing(kind: str, records: int, random: Outcomes) -> Model:
    """What is believed beforehand, with the chance of each level from some random pairs."""
    chance = {}
    for name, outcome in random.items():
        scale = SCALES[name]
        levels = level_of(outcome[outcome != BLANK]) % len(scale.levels)
        believed = np.array([level.chance for level in scale.levels])
        seen = (np.bincount(levels, minlength=len(believed)) + 1000 * believed) / (len(levels) + 1000)
        chance[name] = _rounded(np.tile(believed if name == "name_order" else seen, len(scale.contexts)))
    relations = (SAME_PARTY, *RELATIONS[kind])
    return Model(
        kind=kind,
        records=records,
        keys=[],
        priors={relation.name: _prior(relation.prior * records, records) for relation in relations},
        same_party={name: _rounded(_believed(name, SAME_PARTY)) for name in random},
        related={
            each.family: {name: _rounded(_believed(name, each)) for name in random} for each in relations[1:]
        },
        chance=chance,
        filled={},
    )


def _namesake_excess(parties: Parties) -> float:
    """How many times more often than by independence people with other birthdays share a whole name."""
    named = [parties.fields[name] for name in ("given_name", "family_name", "birth_date")]
    given, family, birth = (field.held.mapped(field.terms).first for field in named)
    known = (given >= 0) & (family >= 0) & (birth >= 0)
    given, family = given[known], family[known]
    dates = parties.fields["birth_date"]
    year, day = (dates.held.mapped(dates.loose[form]).first[known] for form in ("year", "day"))
    name = pack(given, family) * 1_000_003

    def pairs(values: Array) -> float:
        sizes = np.diff(np.flatnonzero(firsts(np.sort(values))), append=len(values))
        return float((sizes * (sizes - 1.0)).sum() / 2)

    namesakes = (
        pairs(name) - pairs(name + year) - pairs(name + day) + pairs(name * 10_007 + year * 10_000 + day)
    )
    expected = pairs(given) * pairs(family) / max(len(given) * (len(given) - 1) / 2, 1)
    return float(np.clip((namesakes + 2 * PRIOR_PAIRS) / (expected + PRIOR_PAIRS), 1, 8))


def _refit(model: Model, found: Outcomes, beliefs: Array, weights: Array) -> Model:
    relations = (SAME_PARTY, *RELATIONS[model.kind])
    pairs = beliefs.sum(axis=0)
    share = model.records / (model.records + PRIOR_RECORDS)
    learnable = [each for each in relations if not each.told_by or model.knows(each.told_by)]
    priors = model.priors | {
        relation.name: _prior(
            max(
                share * (count + relation.prior * PRIOR_RECORDS),
                RELATED_AT_LEAST * relation.prior * model.records * (relation is not SAME_PARTY),
            ),
            model.records,
        )
        for relation, count in zip(relations, pairs, strict=True)
        if relation in learnable
    }
    beliefs = beliefs * weights[:, None]
    same_party = {name: _shares(name, SAME_PARTY, outcome, beliefs[:, 0]) for name, outcome in found.items()}
    related = dict(model.related)
    for family, relation in {relation.family: relation for relation in learnable[:0:-1]}.items():
        in_family = beliefs[:, 1:][:, [each.family == family for each in relations[1:]]].sum(axis=1)
        related[family] = model.related[family] | {
            name: _shares(name, relation, found[name], in_family) for name in relation.learns
        }
    return replace(model, priors=priors, same_party=same_party, related=related)


def _shares(name: str, relation: Relation, outcome: Array, beliefs: Array) -> list[float]:
    believed = _believed(name, relation)
    counts = (
        np.bincount(level_of(outcome), beliefs, int(level_of(BLANK)) + 1)[: len(believed)]
        + PRIOR_PAIRS * believed
    )
    for level, most in AT_MOST.get(name, {}).items() if relation is SAME_PARTY else ():
        at = SCALES[name][level]
        counts[at] = min(counts[at], (counts.sum() - counts[at]) * most / (1 - most))
    by_context = counts.reshape(len(SCALES[name].contexts), -1)
    learned = (by_context / by_context.sum(axis=1, keepdims=True)).ravel()
    kept = 0 if relation is SAME_PARTY else RELATED_AT_LEAST
    return _rounded(learned * (1 - kept) + believed * kept)


def _believed(name: str, relation: Relation) -> Array:
    scale = SCALES[name]
    usual = [level.same_party if relation is SAME_PARTY else level.relatives for level in scale.levels]
    shares = np.tile(relation.believed.get(name, usual), (len(scale.contexts), 1)).astype(float)
    if len(scale.contexts) > 1:
        # Where a coarser part of the place differs, a finer one seldom agrees; where it agrees, seldom differs.
        for row, context in zip(shares, scale.contexts, strict=True):
            row[-1] *= 30 if context.endswith("differ") else 0.1 if context == "same postcode" else 1
        shares /= shares.sum(axis=1, keepdims=True)
    return shares.ravel()


def _prior(pairs: float, records: int) -> float:
    return round(float(np.log2(pairs / max(records * (records - 1) / 2, 1))) * 16) / 16


def _rounded(shares: Array) -> list[float]:
    return [float(f"{max(share, _LEAST):.4g}") for share in shares]
