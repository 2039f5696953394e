"""How long the seeded tests go on. `THOROUGH=1 make test` gives them more seeds, and takes five minutes more."""

import os

IS_THOROUGH = bool(os.environ.get("THOROUGH"))


def some_of(*seeds):
    return seeds if IS_THOROUGH else seeds[:1]
