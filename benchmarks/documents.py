"""Documents with planted personal data, and with look-alikes that are none. The values are Faker's."""

import csv
import io
import json
import random
import textwrap
from collections import Counter
from email.message import EmailMessage
from html import escape
from pathlib import Path

import numpy as np
from anyascii import anyascii
from faker import Faker
from stdnum import iban

from fincrime_graph.synthetic.words import family_names, given_names

# A label, a value, and its class if it is personal data.
Item = tuple[str, str, str | None]

_WORDS = (Path(__file__).parents[1] / "LICENSE").read_text(encoding="utf-8").split()
# Each country's name for its id, and Faker's. The second to the seventh have IBANs.
_LOCALES = {
    "en_US": ("SSN", "ssn"),
    "en_GB": ("NI number", "ssn"),
    "fr_FR": ("NIR", "ssn"),
    "nl_NL": ("BSN", "ssn"),
    "es_ES": ("DNI", "nif"),
    "it_IT": ("codice fiscale", "ssn"),
    "pl_PL": ("PESEL", "pesel"),
    "pt_BR": ("CPF", "cpf"),
    "en_IN": ("Aadhaar", "aadhaar_id"),
    "en_CA": ("SIN", "ssn"),
}
# In a shape, # is a digit and ? a letter.
_SHAPES = {
    "order": "#" * 16,
    "tracking": "#### #### #### #### ####",
    "imei": "35" + "#" * 13,
    "invoice": "#" * 9,
    "ticket": "###-###-####",
    "batch": "########?",
    "reference": "DE" + "#" * 20,
    "sort code": "##-##-## ########",
}
_OTHER_VALUES = (
    *("ean13", "isbn13", "isbn10", "upc_a", "aba", "swift", "vin", "license_plate", "ein", "zipcode_plus4"),
    *("ipv4", "ipv6", "mac_address", "uuid4", "sha1", "user_agent", "uri", "latitude", "pricetag", "pyfloat"),
)


def people(count: int) -> list[str]:
    """Distinct names from the generator's lists, as they are written at home."""
    dice = np.random.default_rng(0)
    given, family = (
        names.text(dice.integers(0, names.sizes.sum(), 2 * count), spelling=0).to_pylist()
        for names in (given_names(), family_names())
    )
    return list(dict.fromkeys(map(" ".join, zip(given, family, strict=True))))[:count]


class Writer:
    def __init__(self, dice: random.Random, known: list[str]) -> None:
        self._dice, self._names, self._known = dice, known, set(map(anyascii, known))
        Faker.seed(dice.random())
        self._fakers = [Faker(locale) for locale in _LOCALES]

    def item(self) -> Item:
        return self._value() if self._dice.random() < 0.5 else self._look_alike()

    def prose(self, size: int, gap: int) -> bytes:
        paragraphs = [self._paragraph(self.item(), gap // 6) for _ in range(min(size // gap, 10_000))]
        data = "\n\n".join(paragraphs).encode()
        return (data * (size // len(data) + 1))[:size]

    def document(self) -> tuple[str, bytes, Counter[tuple[str, str]]]:
        """A file's name and content, and the classes and values in it."""
        items = [self.item() for _ in range(12)]
        truth = Counter((data_class, value) for _, value, data_class in items if data_class)
        paragraphs = [self._paragraph(item, 20) for item in items]
        match suffix := self._dice.choice(["txt", "eml", "html", "csv", "json"]):
            case "txt":
                text = "\n\n".join(paragraphs)
            case "eml":
                message = EmailMessage()
                message.set_content(
                    "\n\n".join(paragraphs), cte=self._dice.choice(["base64", "quoted-printable"])
                )
                text = message.as_string()
            case "html":
                text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
            case "csv":
                csv.writer(out := io.StringIO()).writerows(list(zip(*items, strict=True))[:2])
                text = out.getvalue()
            case _:
                text = json.dumps([{label: value} for label, value, _ in items])
        return f"a.{suffix}", text.encode(), truth

    def _paragraph(self, item: Item, words: int) -> str:
        """Wrapped as an editor would, which now and then breaks a value in two."""
        at = self._dice.randrange(len(_WORDS) - words)
        around = _WORDS[at : at + words]
        around.insert(self._dice.randint(0, words), f"{item[0]} {item[1]}{self._dice.choice(['', ',', '.'])}")
        return textwrap.fill(" ".join(around), 100, break_on_hyphens=False)

    def _value(self) -> Item:
        dice, faker = self._dice, self._dice.choice(self._fakers)
        match dice.choice(["email", "phone", "card", "iban", "national_id", "name"]):
            case "email" as data_class:
                label, value = "email", getattr(faker, dice.choice(["email", "company_email"]))()
            case "phone" as data_class:
                # An extension is no part of the number.
                label, value = "phone", faker.phone_number().partition("x")[0].strip()
            case "card" as data_class:
                label, value = "card", faker.credit_card_number()
                if len(value) == 16:
                    value = dice.choice([" ", "-", ""]).join(textwrap.wrap(value, 4))
            case "iban" as data_class:
                value = dice.choice(self._fakers[1:7]).iban()
                label, value = "account", dice.choice([value, iban.format(value)])
            case "national_id" as data_class:
                label, method = _LOCALES[faker.locales[0]]
                value = getattr(faker, method)()
            case data_class:
                given, family = (name := dice.choice(self._names)).split(" ", 1)
                usual = [name, name.upper(), anyascii(name), f"{family}, {given}"]
                rare = [name.lower(), f"{given} K. {family}", f"{given[0]}. {family}"]
                label, value = "customer", dice.choice(usual * 4 + rare)
        return dice.choice([label, label, "see"]), value, data_class

    def _look_alike(self) -> Item:
        """Random digits pass a checksum as often as they would in real files."""
        dice, faker = self._dice, self._fakers[0]
        label = dice.choice([*_SHAPES, *_OTHER_VALUES, "visitor"])
        if label == "visitor":
            name = f"{dice.choice(self._names).split()[0]} {dice.choice(self._names).split()[-1]}"
            return label, "Nobody" if anyascii(name) in self._known else name, None
        value = faker.bothify(_SHAPES[label]).upper() if label in _SHAPES else getattr(faker, label)()
        return "item", str(value), None
