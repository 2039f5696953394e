"""How much of the seeded tests on real dbt runs is done. `THOROUGH=1 make test` does all, in ten minutes more."""

import os

IS_THOROUGH = bool(os.environ.get("THOROUGH"))
