"""The docs name only pages, anchors, commands and options that exist."""

import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from fincrime_graph.cli import app

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_FOLDERS = ("benchmarks", "examples", "macros", "models", "python", "seeds")
CODE_SUFFIXES = (".py", ".sql", ".yml", ".json", ".js", ".ipynb", ".md", ".csv", ".toml")
FCG = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and "://" not in target]


def leads_somewhere(link, origin):
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def commands(page):
    code = (token.content for token in tokens(page) if token.type in ("fence", "code_inline"))
    # A command ends with its line, at a pipe, or at the bracket that closes a `$(`.
    pattern = r"""(?<![\w-])fcg ((?:"[^"]*"|'[^']*'|(?! \| )[^\n"');&])+)"""
    return [found for text in code for found in re.findall(pattern, text.replace("\\\n", " "))]


def unknown_words(line):
    words, command = shlex.split(line, comments=True), FCG
    while hasattr(command, "commands") and words and words[0][0] != "-":
        name = words.pop(0)
        if name.isupper():
            return []
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    options = {"--help", *(name for each in command.params for name in each.opts + each.secondary_opts)}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in options]


@each_page
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(link, page)] == []


@each_page
def test_commands_and_options_exist(page):
    assert {line: words for line in commands(page) if (words := unknown_words(line))} == {}


def test_pages_named_in_the_code_exist():
    files = [*ROOT.glob("*"), *(file for name in CODE_FOLDERS for file in (ROOT / name).rglob("*"))]
    texts = (file.read_text() for file in files if file.suffix in CODE_SUFFIXES and file.is_file())
    named = {link for text in texts for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert sorted(link for link in named if not leads_somewhere(link, ROOT / "README.md")) == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link for link in links(index)}
    assert set(index.parent.rglob("*.md")) - listed == {index}


def test_faults_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `--flag`\n[a](#a---flag) [b](#b) ![c](c.png) `fcg review lst`\n"
        "```sh\nKEY=$(fcg key new)\nfcg query \"select '--x'\" \\\n  --fromat csv  # --y\n```"
    )
    assert [link for link in links(page) if not leads_somewhere(link, page)] == ["#b", "c.png"]
    assert [unknown_words(line) for line in commands(page)] == [["lst"], [], ["--fromat"]]
