"""dbt imports every module whose name begins with `dbt_` before it reads a project's files."""

import fincrime_graph.project.dbt_loading  # noqa: F401
