"""A seeded, invented bank of any size, with known truth."""

from fincrime_graph.synthetic.bank import Bank

__all__ = ["Bank"]
