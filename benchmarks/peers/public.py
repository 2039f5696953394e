"""Splink models for the public sets. Each threshold is the best for its whole set."""

from benchmarks.peers.levels import (
    SWAPPED,
    Comparison,
    comparison,
    edits,
    equal,
    level,
    missing,
    same,
    similar,
    starts_alike,
)
from benchmarks.peers.model import Splink


def _name(column: str) -> Comparison:
    levels = [edits(column, 1), similar(column, 0.88), SWAPPED, similar(column, 0.75)]
    return comparison(column, missing(column), same(column), *levels)


def _shares_words(share: float) -> str:
    return f"len(list_intersect(words_l, words_r)) >= {share} * least(len(words_l), len(words_r))"


FAKE_1000 = Splink(
    threshold=3,
    cleaning="""
        select customer_id, lower(given_name) as given, lower(family_name) as family, date_of_birth as born,
            try_cast(date_of_birth as date) - date '1900-01-01' as day, lower(city) as city, lower(email) as email
        from customers""",
    comparisons=[
        _name("given"),
        _name("family"),
        comparison(
            "born",
            missing("born"),
            equal("born"),
            edits("born", 1),
            "abs(day_l - day_r) <= 35",
            "abs(day_l - day_r) <= 400",
            "abs(abs(day_l - day_r) - 3652) <= 35",
            "abs(day_l - day_r) <= 4100",
        ),
        comparison(
            "city", missing("city"), same("city"), level(edits("city", 2), tf="city"), similar("city", 0.8)
        ),
        comparison("email", missing("email"), equal("email"), edits("email", 3), edits("email", 7)),
    ],
    blocking=[
        ["left(given, 2)"],
        ["left(family, 2)"],
        ["left(born, 4)"],
        ["city"],
        ["left(email, 3)"],
        ["least(given, family)"],
    ],
    prior=4e-3,
    training=[["born"], ["email"], ["given", "family"]],
)

FEBRL3 = Splink(
    threshold=13,
    cleaning=r"""
        select customer_id, given_name as given, family_name as family, date_of_birth as born, national_id,
            nullif(regexp_extract(address, '^\d+'), '') as house,
            nullif(regexp_replace(address, '[^a-z]', '', 'g'), '') as street,
            replace(city, ' ', '') as city, postcode
        from customers""",
    comparisons=[
        _name("given"),
        _name("family"),
        comparison("born", missing("born"), equal("born"), edits("born", 1), edits("born", 2)),
        comparison("id", missing("national_id"), equal("national_id"), edits("national_id", 2)),
        comparison("house", missing("house"), same("house")),
        comparison(
            "street", missing("street"), edits("street", 2), similar("street", 0.9), similar("street", 0.75)
        ),
        comparison("city", missing("city"), same("city"), edits("city", 2)),
        comparison("postcode", missing("postcode"), same("postcode"), edits("postcode", 1)),
    ],
    blocking=[["given"], ["family"], ["born"], ["national_id"], ["postcode"], ["city"], ["left(street, 6)"]],
    prior=5e-4,
    training=[["born"], ["national_id"]],
)

HISTORICAL_50K = Splink(
    threshold=6.5,
    cleaning=r"""
        with named as (
            select *, string_split(trim(regexp_replace(
                regexp_replace(full_name, '\b(sir|\d+(st|nd|rd|th)|baronet|bt)\b|[.,]', '', 'g'), ' +', ' ', 'g'
            )), ' ') as words
            from customers
        )
        select customer_id, nullif(words[1], '') as given, if(len(words) > 1, words[-1], null) as family,
            if(len(words) > 2, words[2], null) as middle,
            date_of_birth as born, gender, city, postcode, occupation
        from named""",
    comparisons=[
        comparison(
            "given",
            missing("given"),
            same("given"),
            level(edits("given", 1), tf="given"),
            similar("given", 0.8),
            starts_alike("given", 1),
        ),
        comparison(
            "middle", missing("middle"), same("middle"), similar("middle", 0.8), starts_alike("middle", 1)
        ),
        comparison(
            "family",
            missing("family"),
            same("family"),
            level(edits("family", 1), tf="family"),
            similar("family", 0.88),
            similar("family", 0.75),
        ),
        comparison(
            "born",
            missing("born"),
            same("born"),
            level(edits("born", 1), tf="born"),
            level(edits("born", 2), tf="born"),
            starts_alike("born", 4),
        ),
        comparison(
            "postcode",
            missing("postcode"),
            same("postcode"),
            edits("postcode", 1),
            "split_part(postcode_l, ' ', 1) = split_part(postcode_r, ' ', 1)",
            starts_alike("postcode", 2),
        ),
        comparison(
            "city", missing("city"), same("city"), "contains(city_l, city_r) or contains(city_r, city_l)"
        ),
        comparison("occupation", missing("occupation"), same("occupation")),
        comparison("gender", missing("gender"), same("gender")),
    ],
    blocking=[
        ["family"],
        ["postcode"],
        ["born", "left(given, 1)"],
        ["born", "city"],
        ["given", "city"],
        ["left(given, 2)", "left(family, 3)"],
        ["given", "occupation", "left(born, 3)"],
        ["born", "occupation"],
        ["split_part(postcode, ' ', 1)"],
        ["given", "middle"],
    ],
    prior=5e-4,
    training=[["born", "city"], ["postcode"], ["given", "family"]],
)

CHICAGO_ECE = Splink(
    threshold=3.5,
    cleaning=r"""
        with plain as (
            select customer_id, phone,
                trim(regexp_replace(lower(full_name), '[^a-z0-9]+', ' ', 'g')) as name,
                trim(regexp_replace(lower(address), '[^a-z0-9]+', ' ', 'g')) as address
            from customers
        )
        select customer_id, phone, name,
            list_distinct(string_split(name, ' ')) as words,
            try_cast(regexp_extract(address, '^\d+') as integer) as house,
            regexp_extract(address, '^[\d ]*?(([nsew]|north|south|east|west) )+(\d+|[a-z]{1,4})', 3) as street,
            house || ' ' || nullif(street, '') as site
        from plain""",
    comparisons=[
        comparison(
            "name", missing("name"), equal("name"), _shares_words(1), _shares_words(0.7), _shares_words(0.4)
        ),
        comparison("site", missing("house"), equal("site"), equal("house")),
        comparison("phone", missing("phone"), same("phone"), starts_alike("phone", 3)),
    ],
    blocking=[["house"], ["phone"], ["name"]],
    prior=1e-3,
    training=[["name"], ["site"]],
)
