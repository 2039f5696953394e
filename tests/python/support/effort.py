"""`THOROUGH=1 make test` adds more seeds and kills, and the rarer cases that take several dbt runs each."""

import os

import pytest

IS_THOROUGH = bool(os.environ.get("THOROUGH"))
thorough = pytest.mark.skipif(not IS_THOROUGH, reason="it takes several dbt runs: set THOROUGH=1")


def some_of(*seeds):
    return seeds if IS_THOROUGH else seeds[:1]
