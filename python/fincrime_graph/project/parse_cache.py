"""Lets dbt's parse cache outlast a business date.

dbt parses everything again whenever `--vars` differs, which is daily. It is told instead of the variables that a
file can read, and of the files' texts, so that the cache serves only a project that has not changed at all.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fincrime_graph.digest import digest
from fincrime_graph.project.layers import files_in

_PARSED = (".sql", ".py", ".yml", ".yaml", ".csv", ".md", ".jinja", ".jinja2", ".j2")
# Without a name, it may read any variable.
_VAR = re.compile(r"""\bvar\b(?:\(\s*['"](\w+)['"]\s*[,)])?""")

# The root of each, and its folders.
Projects = Mapping[Path, Iterable[str]]


def parsed_texts(projects: Projects) -> dict[str, str]:
    """By path, every file that dbt parses."""
    paths = [root / "dbt_project.yml" for root in projects] + [
        file.path
        for root, folders in projects.items()
        for folder in sorted(set(folders))
        for file in files_in(root, folder, _PARSED)
    ]
    return {str(path): path.read_text("latin-1") for path in paths}


def deciding(projects: Projects, variables: Mapping[str, object]) -> dict[str, object]:
    """All that parsing can depend on."""
    texts = parsed_texts(projects)
    read = {name for path, text in texts.items() if not path.endswith(".csv") for name in _VAR.findall(text)}
    return {name: value for name, value in variables.items() if read & {name, ""}} | {"files": digest(texts)}
