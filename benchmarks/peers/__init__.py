"""What the product is compared with: a model tuned to each set, with that set's labels in view."""

from benchmarks.peers import bank, public
from benchmarks.peers.model import JaroWinkler, Peer

PEERS: dict[str, Peer] = {
    "fake_1000": public.FAKE_1000,
    "febrl3": public.FEBRL3,
    "historical_50k": public.HISTORICAL_50K,
    "chicago_ece": public.CHICAGO_ECE,
    "patstat_nl": JaroWinkler(threshold=0.795),
    "generated": bank.BANK,
}
