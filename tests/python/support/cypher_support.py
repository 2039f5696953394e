"""Random Cypher queries, each with its answer by brute force."""

from collections import Counter, defaultdict

NODE_LABELS = ["", "", "", "account", "customer", "customer|entity", "case"]
EDGE_LABELS = [
    "",
    "has_account",
    "has_account",
    "has_account|transaction",
    "has_record|similar_to",
    "has_event",
]
# The fewest and the most edges.
LENGTHS = {"": (1, 1), "*1..2": (1, 2), "*0..1": (0, 1), "* SHORTEST 1..3": (1, 3)}
ARROWS = {"-[%s]->": ["out"], "<-[%s]-": ["in"], "-[%s]-": ["out", "in"]}


class BruteForce:
    def __init__(self, con):
        self.types = dict(con.sql("select node_id, node_type from graph.nodes order by 1").fetchall())
        self.links = defaultdict(list)
        for _, label, source, target in con.sql("from graph.edges").fetchall():
            self.links[source, "out"].append((label, target))
            self.links[target, "in"].append((label, source))

    def random_query(self, dice):
        label = dice.choice(["customer", "customer", "account", ""])
        starts = dice.sample([node for node in self.types if self._has(node, label)], 4)
        first, to_b = self._random_step(dice, "b")
        second, to_c = self._random_step(dice, "c")
        near = dice.choice("ab")
        pairs = [(a, b) for a in starts for b in to_b(a)]
        onwards = [(a, b, to_c(a if near == "a" else b)) for a, b in pairs]
        more, both = f"({near}){second}", "RETURN a.node_id, b.node_id"
        endings = {
            f"MATCH {more} {both}, c.node_id": [(a, b, c) for a, b, found in onwards for c in found],
            f"OPTIONAL MATCH {more} {both}, c.node_id": [
                (a, b, c) for a, b, found in onwards for c in found or [None]
            ],
            f"WITH DISTINCT {near} MATCH {more} RETURN {near}.node_id, c.node_id": [
                (node, c) for node in {pair[near == "b"] for pair in pairs} for c in to_c(node)
            ],
            f"AND NOT EXISTS {{ MATCH {more} }} {both}": [(a, b) for a, b, found in onwards if not found],
        }
        back, to_a = self._random_step(dice, "a", [""])
        endings[f"OPTIONAL MATCH (b){back} {both}"] = [
            (a, b) for a, b in pairs for _ in range(max(to_a(b).count(a), 1))
        ]
        ending, rows = dice.choice(list(endings.items()))
        return f"MATCH (a{_labelled(label)}){first} WHERE a.node_id IN {starts} {ending}", Counter(rows)

    def _random_step(self, dice, variable, node_labels=NODE_LABELS):
        node_label, edge_label = dice.choice(node_labels), dice.choice(EDGE_LABELS)
        arrow, length = dice.choice([*ARROWS, "-[%s]-"]), dice.choice(["", "", "", *LENGTHS])

        def ends(start):
            fewest, most = LENGTHS[length]
            levels = [[start]]
            for _ in range(most):
                links = [
                    link for node in levels[-1] for way in ARROWS[arrow] for link in self.links[node, way]
                ]
                level = [far for label, far in links if not edge_label or label in edge_label.split("|")]
                levels.append({*level}.difference(*levels) if "SHORTEST" in length else level)
            return [node for level in levels[fewest:] for node in level if self._has(node, node_label)]

        return arrow % (_labelled(edge_label) + length) + f"({variable}{_labelled(node_label)})", ends

    def _has(self, node, label):
        return not label or self.types[node] in label.split("|")


def _labelled(label):
    return label and f":{label}"
