"""Keeps the SQL of one version from running with the library of another."""

from pathlib import Path

from fincrime_graph.digest import file_digest
from fincrime_graph.errors import Refusal
from fincrime_graph.places import SHIPPED
from fincrime_graph.project.layers import files_in, read_yaml


def version(package: Path = SHIPPED) -> str:
    return str(read_yaml(package / "dbt_project.yml").get("version"))


def check_checkout(root: Path) -> None:
    if version(root) != version():
        raise Refusal(
            f"This checkout is version {version(root)}, and the installed library is {version()}. "
            "Install the checkout's own with: pip install --editable ."
        )


def check_copy(package: Path) -> None:
    """`dbt deps` makes a copy, which pip does not upgrade. Commits of one version differ too."""
    if version(package) != version() or _contents(package) != _contents(SHIPPED):
        raise Refusal(
            f"The dbt package in {package} (version {version(package)}) is not that of the installed "
            f"library (version {version()}). Give packages.yml the revision that pip installed, and run "
            "dbt deps --upgrade. Or take the package out of packages.yml, run dbt deps and then fcg init . "
            "after which it comes from the library."
        )


def _contents(root: Path) -> dict[str, str]:
    suffixes = (".sql", ".py", ".csv", ".yml")
    files = (file for folder in ("models", "seeds", "macros") for file in files_in(root, folder, suffixes))
    return {file.shown: file_digest(file.path) for file in files}
