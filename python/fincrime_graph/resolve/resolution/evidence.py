"""A learned match's evidence: JSON from which its score can be recomputed, and which holds no compared value."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.field import BLANK, level_of
from fincrime_graph.resolve.learned.levels import RELATIONS, SAME_PARTY, SCALES
from fincrime_graph.resolve.learned.model import Model
from fincrime_graph.resolve.learned.parties import Outcomes
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.resolution.clusters import Links

NAME_ALONE, LOW_SCORE, TORN, REVIEW_ONLY = "name alone", "score", "torn", "review only"
DIFFERENT_KINDS, DIFFERENT_PIPELINES, REJECTED = "different kinds", "different pipelines", "rejected"


def outcomes_of(model: Model, links: Links) -> Outcomes:
    return dict(zip(model.same_party, np.ascontiguousarray(links.outcomes.T), strict=True))


def holds(model: Model, links: Links, least_odds: float) -> dict[str, Array]:
    """For links that merged nothing, which of them each reason held back."""
    vetoes = model.vetoes(outcomes_of(model, links))
    vetoed = np.logical_or.reduce(list(vetoes.values()))
    too_low = links.odds < least_odds
    return vetoes | {
        NAME_ALONE: ~links.mergeable & ~vetoed,
        LOW_SCORE if np.isfinite(least_odds) else REVIEW_ONLY: too_low,
        TORN: links.mergeable & ~too_low & ~links.rejected,
        REJECTED: links.rejected,
    }


def held_by(reasons: dict[str, Array], count: int) -> pa.Array:
    """Each link's reasons as a JSON list."""
    flags = np.zeros(count, np.int32)
    for bit, held in enumerate(reasons.values()):
        flags |= held.astype(np.int32) << bit
    return _texts(flags, lambda code: _json([name for bit, name in enumerate(reasons) if code >> bit & 1]))


def evidence(model: Model, version: int, links: Links, reasons: dict[str, Array]) -> pa.Array:
    found = outcomes_of(model, links)
    head = {"model": version, "kind": model.kind, "prior": model.priors[SAME_PARTY.name]}
    parts = [
        _texts(links.pooled.astype(np.int8), lambda pooled: _json(head | {"pooled": bool(pooled)})[:-1]),
        ',"attributes":{',
    ]
    follows = np.zeros(len(links.left), bool)
    for name, outcome in found.items():
        parts.append(_attribute(model, name, outcome, follows))
        follows |= outcome != BLANK
    opening = '},"related":{'
    for relation, odds in zip(RELATIONS[model.kind], model.evidence(found).T[1:], strict=True):
        parts += [f"{opening}{_json(relation.name)}:", pa.array(odds.astype(float)).cast(pa.string())]
        opening = ","
    parts += ['},"held_by":', held_by(reasons, len(links.left)), "}"]
    return pc.binary_join_element_wise(*parts, "")


def _attribute(model: Model, name: str, outcomes: Array, follows: Array) -> pa.Array:
    """`"name":[level,bits]`, after a comma where it follows another. Nothing for a blank."""
    levels = SCALES[name].levels

    def text(code: int) -> str:
        outcome, comma = divmod(code, 2)
        if outcome == BLANK:
            return ""
        level = levels[level_of(np.asarray(outcome)) % len(levels)]
        return "," * comma + _json({name: [level.name, float(model.weights[name][outcome, 0])]})[1:-1]

    return _texts(outcomes.astype(np.int32) * 2 + follows, text)


def _texts(codes: Array, text: Callable[[int], str]) -> pa.Array:
    """Writes each distinct code once."""
    used = np.bincount(codes) > 0
    written = pa.array([text(code) for code in np.flatnonzero(used).tolist()], pa.string())
    return written.take((np.cumsum(used) - 1).take(codes))


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
