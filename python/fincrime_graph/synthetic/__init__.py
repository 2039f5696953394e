"""A seeded, invented bank of any size, with known truth."""

from fincrime_graph.synthetic.bank import Bank
from fincrime_graph.synthetic.cards import card_stream

__all__ = ["Bank", "card_stream"]
