"""A Splink model for the generated bank, made to be accurate and to stay fast at ten million records."""

from benchmarks.peers.levels import (
    SWAPPED,
    Comparison,
    comparison,
    edits,
    equal,
    fixed,
    level,
    missing,
    same,
    similar,
    starts_alike,
)
from benchmarks.peers.model import Splink

_LEGAL_FORMS = (
    "ltd|(public )?limited( company)?|ll[cp]|inc(orporated)?|corp(oration)?|plc|co(mpany)?|gmbh|sa|lp"
)
_CLEANING = rf"""
    with written as (
        select *,
            customer_type = 'organisation' as firm,
            lower(coalesce(full_name, concat_ws(' ', given_name, family_name))) as written
        from customers
    ),
    latin as (
        select *,
            if(strlen(written) = length(written), written, strip_accents(translate(
                written.replace('ж', 'zh').replace('х', 'kh').replace('ц', 'ts').replace('ч', 'ch')
                    .replace('ш', 'sh').replace('ю', 'yu').replace('я', 'ya'),
                'абвгдеёзийклмнопрстуфыэłßь', 'abvgdeeziyklmnoprstufyels'
            ))).replace('.', '') as latin
        from written
    ),
    split as (
        select *,
            if(contains(latin, ', '), split_part(latin, ', ', 2) || ' ' || split_part(latin, ', ', 1), latin) as name,
            string_split(if(
                firm,
                regexp_replace(name, '^the | ({_LEGAL_FORMS})$', '', 'g'),
                regexp_replace(name, '^(mr|mrs|ms|dr) | [js]r$', '', 'g')
            ), ' ') as words,
            lower(nullif(regexp_extract(address, '\d+ [A-Za-z]{{1,4}}'), '')) as street,
            upper(replace(postcode, ' ', '')) as plain_postcode
        from latin
    )
    select
        customer_id, gender, occupation, country, street,
        case when firm then array_to_string(words, ' ') when len(words) > 1 then words[1] end as given,
        if(not firm and len(words) > 2, left(words[2], 1), null) as middle,
        if(firm, words[1], words[-1]) as family,
        case
            when firm then regexp_extract(given, '(holdings|group| i+)$')
            when suffix(name, ' jr') or suffix(name, ' sr') then right(name, 2)
        end as tier,
        nullif(try_cast(date_of_birth as date), date '1900-01-01') as born,
        nullif(replace(replace(national_id, '-', ''), ' ', ''), '000000000') as national_id,
        nullif(try_cast(right(regexp_replace(phone, '\D', '', 'g'), 10) as bigint), 0) as phone,
        nullif(lower(email), 'n/a') as email,
        plain_postcode as postcode,
        lower(city) as city,
        street || plain_postcode as home
    from split"""

_FAMILY = f"({similar('family', 0.88)} or {SWAPPED})"
_HOME = (
    "(home_l = home_r or phone_l = phone_r or email_l = email_r or (street_l = street_r and city_l = city_r))"
)
_SAME_YEAR = "year(born_l) = year(born_r)"


def _within_household(column: str, agrees: str, m: float, u: float) -> Comparison:
    """Evidence that only tells a household's members apart, so `u` is the chance that two of them agree."""
    return comparison(column, missing(column), level(agrees, **fixed(m, u)), **fixed(1 - m, 1 - u))


BANK = Splink(
    threshold=-1,
    # The prior is held at its value for a million records, so that the best threshold hardly moves with size.
    prior=3.5e-7,
    cleaning=_CLEANING,
    comparisons=[
        comparison(
            "given",
            missing("given"),
            same("given"),
            level(SWAPPED, **fixed(u=1e-4)),
            f"(length(given_l) = 1 or length(given_r) = 1) and {starts_alike('given', 1)}",
            edits("given", 1),
            similar("given", 0.8),
            starts_alike("given", 1),
        ),
        comparison(
            "born",
            missing("born"),
            level(equal("born"), **fixed(u=5e-5)),
            level(
                f"{_SAME_YEAR} and day(born_l) = month(born_r) and month(born_l) = day(born_r)",
                **fixed(u=2e-5),
            ),
            "abs(born_l - born_r) in (1, 10, 365) or (month(born_l) = month(born_r) and day(born_l) = day(born_r))",
            f"{_SAME_YEAR} and least(dayofyear(born_l), dayofyear(born_r)) = 1",
        ),
        comparison(
            "id",
            missing("national_id"),
            level(equal("national_id"), **fixed(u=1e-8)),
            level("levenshtein(national_id_l, national_id_r) <= 2", **fixed(u=1e-5)),
        ),
        comparison(
            "household",
            missing("family"),
            level(f"{_HOME} and {_FAMILY}", **fixed(u=1e-4)),
            level(_HOME, **fixed(u=5e-5)),
            level(f"{equal('city')} and {_FAMILY}", **fixed(u=1e-4)),
            same("family"),
            _FAMILY,
            equal("city"),
        ),
        _within_household("email", "levenshtein(email_l, email_r) <= 2", m=0.7, u=0.05),
        _within_household("phone", equal("phone"), m=0.6, u=0.15),
        _within_household("tier", equal("tier"), m=0.9999, u=0.5),
        *(
            comparison(name, missing(name), equal(name))
            for name in ("gender", "middle", "occupation", "country")
        ),
    ],
    # Chosen greedily at a million records, by true pairs gained for pairs made.
    blocking=[
        ["born", "family"],
        ["national_id"],
        ["street", "given"],
        ["email"],
        ["phone", "left(given, 1)"],
        ["born", "postcode"],
        ["born", "given"],
        ["home", "family"],
        ["given", "family", "year(born)"],
    ],
    training=[["national_id"], ["email", "born"]],
    random_pairs=2e5,
    training_pairs=5e4,
)
