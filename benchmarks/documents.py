"""Documents with planted personal data, and with look-alikes that are none."""

import csv
import io
import json
import random
import string
import textwrap
import uuid
from collections import Counter
from collections.abc import Callable
from email.message import EmailMessage
from html import escape
from pathlib import Path

import numpy as np
import phonenumbers
from anyascii import anyascii
from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.es import dni
from stdnum.nl import bsn
from stdnum.pl import pesel
from stdnum.us import ssn

from fincrime_graph.synthetic.words import family_names, given_names

# A label, a value, and its class if it is personal data.
Item = tuple[str, str, str | None]

_WORDS = (Path(__file__).parents[1] / "LICENSE").read_text(encoding="utf-8").split()
_COUNTRIES = ["GB", "US", "DE", "FR", "NL", "ES", "PL", "IN", "BR", "AU"]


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
        self._makers = [self._email, self._phone, self._card, self._iban, self._id, self._name]

    def item(self) -> Item:
        return self._dice.choice(self._makers)() if self._dice.random() < 0.5 else self._look_alike()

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

    def _fill(self, shape: str, is_valid: Callable[[str], bool] = bool) -> str:
        """# is a digit and ? a capital."""
        choices = {"#": string.digits, "?": string.ascii_uppercase}
        while not is_valid(value := "".join(self._dice.choice(choices.get(each, each)) for each in shape)):
            pass
        return value

    def _label(self, label: str) -> str:
        return self._dice.choice([label, label, "see"])

    def _email(self) -> Item:
        local = anyascii(self._dice.choice(self._names)).replace(" ", self._dice.choice([".", "_", ""]))
        domain = self._dice.choice(["example.com", "mail.example.co.uk", "EXAMPLE.ORG", "my-firm.example"])
        return self._label("email"), f"{local}{self._dice.choice(['', '84', '+bank'])}@{domain}", "email"

    def _phone(self) -> Item:
        kind = self._dice.choice(
            [phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE]
        )
        number = phonenumbers.example_number_for_type(self._dice.choice(_COUNTRIES), kind)
        assert number and number.national_number
        number.national_number += self._dice.randrange(10_000) - number.national_number % 10_000
        # E.164, international or national.
        return self._label("phone"), phonenumbers.format_number(number, self._dice.randrange(3)), "phone"

    def _card(self) -> Item:
        shape = self._dice.choice(
            ["4### #### #### ####", "52## #### #### ####", "37## ###### #####", "6011 #### #### ####"]
        )
        value = self._fill(shape, lambda value: luhn.is_valid(value.replace(" ", "")))
        return self._label("card"), value.replace(" ", self._dice.choice([" ", "-", ""])), "card"

    def _iban(self) -> Item:
        value = self._fill(
            self._dice.choice(
                ["GB00????" + "#" * 14, "DE00" + "#" * 18, "NL00????" + "#" * 10, "FR00" + "#" * 23]
            )
        )
        value = value[:2] + iban.calc_check_digits(value) + value[4:]
        return self._label("account"), self._dice.choice([value, iban.format(value)]), "iban"

    def _id(self) -> Item:
        schemes: list[tuple[str, str, Callable[[str], bool]]] = [
            ("SSN", "###-##-####", ssn.is_valid),
            ("NI number", "JG ## ## ## B", bool),
            ("DNI", "########?", dni.is_valid),
            ("CPF", "###.###.###-##", cpf.is_valid),
            ("BSN", "#########", bsn.is_valid),
            ("PESEL", "##0#1######", pesel.is_valid),
        ]
        label, shape, is_valid = self._dice.choice(schemes)
        return self._label(label), self._fill(shape, is_valid), "national_id"

    def _name(self) -> Item:
        given, family = (name := self._dice.choice(self._names)).split(" ", 1)
        usual = [name, name.upper(), anyascii(name), f"{family}, {given}"]
        rare = [name.lower(), f"{given} K. {family}", f"{given[0]}. {family}"]
        return self._label("customer"), self._dice.choice(usual * 4 + rare), "name"

    def _look_alike(self) -> Item:
        """Random digits pass a checksum as often as they would in real files."""
        given, family = self._dice.choice(self._names).split()[0], self._dice.choice(self._names).split()[-1]
        shapes = [
            *[("order", "#" * 16), ("tracking", "#### #### #### #### ####"), ("IMEI", "35" + "#" * 13)],
            *[
                ("invoice", "#" * 9),
                ("part", "###-##-###?"),
                ("ticket", "###-###-####"),
                ("batch", "########?"),
            ],
            *[("amount", "+#.###.###,##"), ("total", "### ### ###"), ("ratio", "0." + "#" * 16)],
            *[("at", "20##-0#-1# 1#:3#:0#"), ("epoch", "17" + "#" * 11), ("host", "1##.1#.1##.2#")],
            *[("ISBN", "978-#-###-#####-#"), ("ISIN", "DE##########"), ("reference", "DE" + "#" * 20)],
            *[("image", "logo@#x.png"), ("package", "lodash@4.##.#"), ("sort code", "0#-##-## 0#######")],
            ("session", str(uuid.UUID(int=self._dice.getrandbits(128)))),
            ("visitor", "Nobody" if anyascii(f"{given} {family}") in self._known else f"{given} {family}"),
        ]
        label, shape = self._dice.choice(shapes)
        return label, self._fill(shape), None
