"""Business dates as users write them."""

from datetime import date

from fincrime_graph.errors import Refusal


def business_date(value: object) -> date:
    """Read 2024-01-02 or 20240102, which YAML hands over as a date, a number or text."""
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise Refusal(f"{value} is not a business date. Write it as 2024-01-02 or 20240102.") from None
