"""A table of subjects or of list entries, in the flat form that the indexes and the scorer read."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.names.clean import Cleaner, Text, as_texts
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import FEW, Array, Lists, distinct, firsts, pack, unpack
from fincrime_graph.resolve.matching.hashes import hashed, mixed
from fincrime_graph.resolve.matching.normalise import Words, letters, plain
from fincrime_graph.screening.countries import country_codes
from fincrime_graph.screening.parts import Splitter
from fincrime_graph.screening.terms import KeyWords

_TEXTS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "names": _TEXTS,
        "weak_names": _TEXTS,
        "birth_dates": pa.list_(pa.struct({"first": pa.date32(), "last": pa.date32()})),
        "identifiers": _TEXTS,
        "countries": _TEXTS,
        "addresses": _TEXTS,
    }
)
KINDS = (None, "person", "organisation", "vessel", "aircraft")
LONGEST_TEXT = 1_000

_IDENTIFIER = r"^(.*\d){4}"
_SHORTEST_IDENTIFIER = 6
_FILLER = r"^[a-z]*(0*1|0?123456\d{0,4}|" + "|".join(f"{digit}+" for digit in range(10)) + ")[a-z]*$"
# Systems that must store some date store these, or one outside any lifetime.
_EPOCH = np.datetime64("1970-01-01")
_EARLIEST, _LATEST = np.datetime64("1901-01-02"), np.datetime64("2200-01-01")


class Records:
    """Name `i` belongs to record `owners[i]` and reads `texts[codes[i]]`. Every record has a name, if only "".

    With a `splitter`, further names follow a record's own. `places[i]` is the position of the one it was read from.
    """

    def __init__(
        self, table: pa.Table, lexicon: Lexicon, cleaner: Cleaner, splitter: Splitter | None = None
    ) -> None:
        self._table = table = table.select(SCHEMA.names).cast(SCHEMA)
        self.count, self._lexicon = table.num_rows, lexicon
        self.kinds: Array = pc.index_in(table["kind"], pa.array(KINDS)).fill_null(0).to_numpy()
        self.people: Array = self.kinds == KINDS.index("person")
        self._read_names(cleaner, splitter)
        self.births, self.first_days, self.last_days, self.doubtful_birth = self._births(lexicon)
        self.identifiers = self._identifiers()
        self.addresses = self._addresses(lexicon)
        self.countries, self.located = self._countries()

    @cached_property
    def key_words(self) -> KeyWords:
        return KeyWords(self.texts, self._lexicon)

    def names(self, rows: Array) -> list[Text]:
        return as_texts(self.texts.take(self.codes[rows]), self._scripts[rows], self._long[rows])

    def _values(self, column: str) -> tuple[Array, pa.Array]:
        if self.count <= FEW and column != "birth_dates":
            rows = enumerate(self._table[column].to_pylist())
            found = [
                (row, text[:LONGEST_TEXT]) for row, texts in rows for text in texts or [] if text is not None
            ]
            return np.array([row for row, _ in found], np.int32), pa.array([t for _, t in found], pa.string())
        lists = self._table[column].combine_chunks()
        values = lists.flatten()
        owners = np.repeat(np.arange(self.count, dtype=np.int32), lists.value_lengths().fill_null(0))
        owners, values = owners[values.is_valid().to_numpy(False)], values.drop_null()
        return owners, values if column == "birth_dates" else pc.utf8_slice_codeunits(values, 0, LONGEST_TEXT)

    def _read_names(self, cleaner: Cleaner, splitter: Splitter | None) -> None:
        (strong, names), (weak, weak_names) = self._values("names"), self._values("weak_names")
        nameless = np.flatnonzero(np.bincount(strong, minlength=self.count) == 0).astype(np.int32)
        owners = np.concatenate([strong, nameless, weak])
        names = pa.concat_arrays([names, pa.repeat("", len(nameless)), weak_names])
        own = len(names)
        sources, turned, part = np.arange(own), self.people[owners], np.zeros(own, bool)
        if splitter:
            rows, parts = splitter.parts(names)
            sources, names = np.append(sources, rows), pa.concat_arrays([names, parts])
            # A name of unknown kind may be a person's "Family, Given", so it is read both ways.
            commas = pc.equal(pc.count_substring(names, ","), 1).to_numpy(False)
            again = np.flatnonzero(commas & (self.kinds[owners[sources]] == 0))
            turned = np.append(turned[sources], np.ones(len(again), bool))
            part = np.append(np.arange(len(sources)), again) >= own
            sources, names = np.append(sources, sources[again]), pa.concat_arrays([names, names.take(again)])
        owners, self.is_split = owners[sources], len(sources) > own
        written = cleaner.given_first(names, turned).dictionary_encode()
        order = np.argsort(owners, kind="stable")
        spellings = written.indices.to_numpy()[order]
        texts, scripts, long = cleaner.clean(written.dictionary)
        cleaned = texts.dictionary_encode()
        self.owners, self.weak = owners[order], sources[order] >= own - len(weak)
        self.texts, self.codes = cleaned.dictionary, cleaned.indices.to_numpy()[spellings]
        self._scripts, self._long = scripts[spellings], long[spellings]
        self.names_of = Lists.of(self.owners, np.arange(len(order), dtype=np.int32), self.count)
        self.part: Array = part[order]
        self.places: Array = np.argsort(order)[sources[order]] - self.names_of.offsets[self.owners]

    def _births(self, lexicon: Lexicon) -> tuple[Lists, Array, Array, Array]:
        """Also whether each record is born on the first of January of a round year, which may be made up."""
        owners, dates = self._values("birth_dates")
        first, last = (end.to_numpy(False) for end in dates.flatten())
        first, last = np.fmin(first, last), np.fmax(first, last)
        listed = pc.is_in(letters(pa.array(first).cast(pa.string()).fill_null("")), lexicon.placeholders)
        placeholder = (first == last) & ((first == _EPOCH) | listed.to_numpy(False))
        real = (last >= _EARLIEST) & (first < _LATEST) & ~placeholder
        # The first of January stands for a year whose day nobody knows.
        years = first.astype("datetime64[Y]")
        new_year = (first == last) & (first == years)
        last = np.where(new_year, years + 1 - np.timedelta64(1, "D"), last)
        doubtful = np.bincount(owners[new_year & (years.astype(int) % 10 == 0)], minlength=self.count) > 0
        return Lists.of(owners[real], np.arange(real.sum()), self.count), first[real], last[real], doubtful

    def _identifiers(self) -> Lists:
        owners, written = self._values("identifiers")
        texts = letters(written)
        filler = pc.or_(
            pc.match_substring_regex(texts, _FILLER), pc.less(pc.binary_length(texts), _SHORTEST_IDENTIFIER)
        )
        real = pc.and_not(pc.match_substring_regex(texts, _IDENTIFIER), filler)
        return self._keys(owners, pc.if_else(real, texts, None))

    def _addresses(self, lexicon: Lexicon) -> Lists:
        """Each number with the word beside it: "12 Harbour" is there however the rest is written."""
        owners, written = self._values("addresses")
        words = Words.split(plain(written))
        noise = lexicon.words("street", "unit", "address_noise", "connector")
        words = words.where(words.like(r"^\d|^[a-z]{3,}$") & ~words.among([*noise, *noise.values()]))
        keys, number = hashed(words.vocabulary)[words.codes], words.like(r"^\d")
        beside = np.flatnonzero(~firsts(words.owners) & (number != np.roll(number, 1)))
        return Lists.of(owners[words.owners[beside]], mixed(keys[beside] + keys[beside - 1]), self.count)

    def _countries(self) -> tuple[Lists, Array]:
        """Also whether each record has a country, and none that could not be read."""
        owners, written = self._values("countries")
        codes = country_codes(written)
        read = codes.is_valid().to_numpy(False)
        located = np.zeros(self.count, bool)
        located[owners[read]] = True
        located[owners[~read]] = False
        return self._keys(owners, codes), located

    def _keys(self, owners: Array, texts: pa.Array) -> Lists:
        return Lists.of(owners[texts.is_valid().to_numpy(False)], hashed(texts.drop_null()), self.count)


def unique_pairs(left: Array, right: Array) -> tuple[Array, Array]:
    return unpack(distinct(pack(left, right)))


def grouped(owners: Array, count: int) -> Lists:
    """For each owner, the positions at which it stands in `owners`."""
    return Lists.of(owners, np.argsort(owners, kind="stable").astype(np.int32), count)
