"""The `words` seed: titles, legal forms and the like, each with its standard spelling."""

from collections import defaultdict
from collections.abc import Callable

import pyarrow as pa


class KnownWords:
    """`folded` gives texts as they will be looked up. A phrase is also known without its spaces."""

    def __init__(self, words: pa.Table, folded: Callable[[pa.Array], list[str]]) -> None:
        self._kinds: dict[str, dict[str, str]] = defaultdict(dict)
        self._words: dict[tuple[str, ...], dict[str, str]] = {}
        written, standard = (
            folded(words[name].combine_chunks().fill_null("")) for name in ("word", "standard")
        )
        for kind, word, spelling in zip(words["kind"].to_pylist(), written, standard, strict=True):
            if word:
                closed_up = word.replace(" ", "")
                self._kinds[kind][word] = self._kinds[kind][closed_up] = spelling or closed_up

    def words(self, *kinds: str) -> dict[str, str]:
        if kinds not in self._words:
            self._words[kinds] = {
                word: standard for kind in kinds for word, standard in self._kinds[kind].items()
            }
        return self._words[kinds]
