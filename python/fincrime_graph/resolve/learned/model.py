"""What was learned about one kind of party, and the scores that follow from it."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property, partial

import numpy as np

from fincrime_graph.resolve.learned.candidates import Key
from fincrime_graph.resolve.learned.field import BLANK, level_of, rarity_of
from fincrime_graph.resolve.learned.levels import RELATIONS, SAME_PARTY, SCALES
from fincrime_graph.resolve.learned.parties import Outcomes
from fincrime_graph.resolve.matching.arrays import Array

# For each attribute, a probability for each of its levels, context by context.
Shares = dict[str, list[float]]

# An attribute can veto if fewer of a party's own records than this contradict each other in it.
TRUSTED_BELOW = 0.025
TRUSTING_PAIRS = 1_000
_EVERY_OUTCOME = np.arange(int(BLANK) + 1)
NAME_PARTS = (
    "organisation_name",
    "number",
    "legal_form",
    "given_name",
    "middle_name",
    "family_name",
    "name_order",
    "both_names",
    "entity_sizes",
    "generation",
    "gender",
)


@dataclass(frozen=True)
class Scores:
    """Odds are in bits, against the pair being unrelated."""

    same_party: Array
    related: Array
    vetoed: Array
    # False if the agreement is of a kind that is never enough, such as a person's name alone.
    supported: Array

    @cached_property
    def odds(self) -> Array:
        """Of being one party, against everything else."""
        odds: Array = self.same_party - np.logaddexp2(self.related, 0)
        return odds


def probability(odds: Array) -> Array:
    return np.asarray(np.exp2(-np.logaddexp2(0, -odds.astype(float)))).round(6)


def _worse_than(found: Outcomes, name: str, level: str) -> Array:
    return np.asarray((level_of(found[name]) > SCALES[name][level]) & (found[name] != BLANK))


def to_odds(probability: float) -> float:
    return float(np.log2(probability / max(1 - probability, 1e-12)))


@dataclass(frozen=True)
class Model:
    kind: str
    records: int
    keys: list[Key]
    # For one party and each relation: the odds, in bits, that a random pair is of it.
    priors: dict[str, float]
    same_party: Shares
    # For each family of relations.
    related: dict[str, Shares]
    chance: Shares
    filled: dict[str, float]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Model":
        return cls(**json.loads(text))

    @cached_property
    def weights(self) -> dict[str, Array]:
        """For each attribute and outcome, the bits of evidence for one party and then for each relation."""
        return {name: self._weights(name) for name in self.same_party}

    def knows(self, attribute: str) -> bool:
        """Whether enough records had the attribute to learn from it."""
        return self.filled[attribute] >= 0.1

    def evidence(self, found: Outcomes) -> Array:
        """The odds of each pair being one party, and then of each relation."""
        priors = [self.priors[relation.name] for relation in (SAME_PARTY, *RELATIONS[self.kind])]
        odds = np.tile(np.array(priors, np.float32), (len(found["address"]), 1))
        for name, outcome in found.items():
            odds += self.weights[name].take(outcome, axis=0)
        return odds

    def score(self, found: Outcomes) -> Scores:
        odds = self.evidence(found)
        related = odds[:, 1]
        for other in odds.T[2:]:
            related = np.logaddexp2(related, other)
        vetoed = np.logical_or.reduce(list(self.vetoes(found).values()))
        return Scores(odds[:, 0], related, vetoed, self._supported(found))

    def _supported(self, found: Outcomes) -> Array:
        beyond_names = self._agrees(found, *found.keys() - set(NAME_PARTS))
        if self.kind == "person":
            return beyond_names
        name, scale = level_of(found["organisation_name"]), SCALES["organisation_name"]
        # Many unrelated firms have one registered address.
        only_neighbours = (name == scale["different"]) & ~self._agrees(found, "identifier", "email", "phone")
        return np.asarray((beyond_names & ~only_neighbours) | (name <= scale["one within the other"]))

    def _agrees(self, found: Outcomes, *names: str) -> Array:
        return np.asarray(
            np.logical_or.reduce([self.weights[name][:, 0].take(found[name]) > 1 for name in names])
        )

    def vetoes(self, found: Outcomes) -> dict[str, Array]:
        """Contradictions that no amount of agreement outweighs."""
        return self._of_people(found) if self.kind == "person" else self._of_organisations(found)

    def _of_people(self, found: Outcomes) -> dict[str, Array]:
        worse = partial(_worse_than, found)
        no_identifier = level_of(found["identifier"]) > SCALES["identifier"]["typo"]
        same_birth = self._agrees(found, "birth_date")
        renamed = worse("given_name", "initial") | worse("middle_name", "initial")
        respelt = worse("given_name", "same")
        twins = same_birth & self._agrees(found, "family_name") & ~worse("name_order", "as written")
        other_identifier = worse("identifier", "consecutive") | (
            worse("identifier", "typo") & (respelt | renamed)
        )
        other_birth = worse("birth_date", "different") | (worse("birth_date", "near") & renamed)
        other_gender = worse("gender", "same") & (respelt | ~same_birth)
        return {
            "different generations": worse("generation", "same"),
            "different identifiers": other_identifier & self._trusts("identifier"),
            "different birth dates": other_birth & no_identifier & self._trusts("birth_date"),
            "different genders": other_gender & no_identifier & self._trusts("gender"),
            "possible twins": twins & renamed & no_identifier & self._trusts("given_name"),
        }

    def _of_organisations(self, found: Outcomes) -> dict[str, Array]:
        worse = partial(_worse_than, found)
        no_identifier = level_of(found["identifier"]) > SCALES["identifier"]["typo"]
        other_words = worse("organisation_name", "typo")
        other_identifier = worse("identifier", "consecutive") | (
            worse("identifier", "typo") & worse("organisation_name", "same")
        )
        places = SCALES["address"]
        elsewhere = level_of(found["address"]) % len(places.levels) >= places["similar"]
        # Without identifiers to learn from, a like name at another address is a branch as often as a move.
        elsewhere &= (found["address"] != BLANK) & (not self.knows("identifier"))
        moved = self._agrees(found, "identifier", "email") | (self._agrees(found, "phone") & ~other_words)
        return {
            "different numbers in the name": worse("number", "same"),
            "different identifiers": other_identifier & self._trusts("identifier"),
            # A name with its legal form is the registered one, in which every word counts.
            "different registered names": other_words & (found["legal_form"] != BLANK) & no_identifier,
            "different addresses": elsewhere & ~moved,
        }

    def _trusts(self, name: str) -> bool:
        """Whether a party's own records seldom contradict each other in it. It takes many pairs to lose trust."""
        pairs = 2 ** self.priors[SAME_PARTY.name] * self.records**2 / 2 * self.filled[name] ** 2
        contradictions = sum(self.same_party[name][SCALES[name]["different"] :]) * pairs
        return bool(contradictions < TRUSTED_BELOW * (pairs + TRUSTING_PAIRS))

    def _weights(self, name: str) -> Array:
        scale = SCALES[name]
        level = np.minimum(level_of(_EVERY_OUTCOME), len(self.same_party[name]) - 1)
        rarity = rarity_of(_EVERY_OUTCOME)
        chance = np.where(rarity > 0, np.exp2(-rarity / 2), np.array(self.chance[name])[level])
        same_party = np.array(self.same_party[name])[level] / chance
        columns = [same_party]
        for relation in RELATIONS[self.kind]:
            related = np.array(self.related[relation.family][name])[level] / chance + (scale.scope == "own")
            related /= np.where((level == 0) & (name in relation.unlike), 8, 1)
            columns.append(same_party if name in relation.alike else related)
        # Sixteenths of a bit add up exactly, in any order.
        weights: Array = np.rint(np.log2(np.column_stack(columns)) * 16).astype(np.float32) / 16
        weights[BLANK] = 0
        return weights
