"""Decides which of a feed's files this date loads, from what earlier dates loaded."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.audit import Receipt
from fincrime_graph.ingest.landing.config import Feed
from fincrime_graph.ingest.landing.deliveries import Delivery, Landed, deliveries, stem


@dataclass
class Plan:
    feed: Feed
    # The receipts of earlier dates, and of an earlier attempt at this one.
    earlier: list[Receipt]
    attempt: list[Receipt]
    load: list[Delivery] = field(default_factory=list)
    superseded: list[Delivery] = field(default_factory=list)
    # Parts whose new files load without the files after them loading again.
    appended: set[str] = field(default_factory=set)

    @property
    def is_done(self) -> bool:
        """Whether an earlier attempt at this date did exactly this."""
        planned = [delivery.receipt for delivery in self.load + self.superseded]
        return sorted(map(_signature, planned)) == sorted(map(_signature, self.attempt))

    def displaced(self, receipt: Receipt) -> list[str]:
        """The larger files that a full extract replaces, although no earlier date loaded them."""
        others = self.attempt + [delivery.receipt for delivery in self.superseded]
        return [
            other.file
            for other in others
            if (other.part, other.load_type) == (receipt.part, "full") and other.bytes > receipt.bytes
        ]

    def repeated(self, extract: list[Delivery]) -> list[Receipt]:
        """The receipts of the part's last load, if that was a full extract of the same bytes, without a fault."""
        loaded = self.loaded_before(extract[0].receipt.part)
        last = [receipt for receipt in loaded if receipt.business_date == loaded[-1].business_date]
        is_same = [(r.sha256, r.load_type) for r in last] == [(d.receipt.sha256, "full") for d in extract]
        return last if is_same and not any(r.rows_rejected or r.values_ignored for r in last) else []

    def loaded_before(self, part: str) -> list[Receipt]:
        return [receipt for receipt in self.earlier if receipt.part == part and receipt.status == "loaded"]


def make_plan(feed: Feed, landing: Path, files: list[Landed], receipts: list[Receipt], day: date) -> Plan:
    earlier = [receipt for receipt in receipts if receipt.business_date < day]
    plan = Plan(feed, earlier, [receipt for receipt in receipts if receipt.business_date == day])
    found = list(deliveries(feed, files, {receipt.file: receipt for receipt in receipts}, day))
    available = sorted(found + _gone(plan, landing, found), key=lambda delivery: delivery.position)
    for part in sorted({delivery.receipt.part for delivery in available}):
        _plan_part(plan, [delivery for delivery in available if delivery.receipt.part == part])
    return plan


def _signature(receipt: Receipt) -> tuple[str, ...]:
    return receipt.file, receipt.sha256, receipt.status, receipt.part, receipt.load_type, receipt.mapping_hash


def _slot(receipt: Receipt) -> tuple[str, date, str]:
    """Of two files in one slot, the one that is still there has replaced the other."""
    return receipt.part, receipt.folder_date, "" if receipt.load_type == "full" else stem(receipt.file)


def _gone(plan: Plan, landing: Path, found: list[Delivery]) -> list[Delivery]:
    """What this date received from files that have left landing cannot be rebuilt, so it stays."""
    extracts = {extract.extract: extract for extract in plan.feed.extracts}
    taken = {_slot(delivery.receipt) for delivery in found}
    # A full extract in several files, some of them archived already, is not a smaller extract.
    attempted = {(receipt.file, receipt.sha256) for receipt in plan.attempt}
    changed = {_slot(d.receipt) for d in found if (d.name, d.receipt.sha256) not in attempted}
    return [
        Delivery(None, extracts.get(receipt.extract, plan.feed.extracts[0]), receipt)
        for receipt in plan.attempt
        if not (landing / receipt.file).exists() and _slot(receipt) not in taken & changed
    ]


def _plan_part(plan: Plan, available: list[Delivery]) -> None:
    loaded = plan.loaded_before(available[0].receipt.part)
    seen = {receipt.file: receipt for receipt in plan.earlier}
    new = [
        d for d in available if d.name not in seen or seen[d.name].sha256 != d.receipt.sha256 or not d.path
    ]

    # Nothing from before the newest full extract matters.
    receipts = loaded + [delivery.receipt for delivery in new]
    base = max((receipt.folder_date for receipt in receipts if receipt.load_type == "full"), default=date.min)
    for delivery in new:
        if delivery.receipt.folder_date < base:
            receipt = delivery.receipt.as_superseded()
            plan.superseded.append(replace(delivery, receipt=receipt))
    new = [delivery for delivery in new if delivery.receipt.folder_date >= base]
    available = [delivery for delivery in available if delivery.receipt.folder_date >= base]
    loaded = [receipt for receipt in loaded if receipt.folder_date >= base]

    names = {delivery.name for delivery in available}
    remapped = all(receipt.file in names for receipt in loaded) and any(
        d.load_type == "full" and d.name in seen and seen[d.name].mapping_hash != d.receipt.mapping_hash
        for d in available
    )
    if remapped or any(delivery.load_type == "full" for delivery in new):
        start = 0
    elif not new or all(receipt.load_type == "append" for receipt in receipts):
        # Appended rows seldom meet, so a late file is checked row by row instead of replayed.
        plan.load += new
        plan.appended.update(delivery.receipt.part for delivery in new)
        return
    else:
        start = available.index(new[0])

    # Whatever follows a new file applies again after it, so that older values never win.
    first = available[start].receipt
    slots = {_slot(delivery.receipt) for delivery in available}
    for receipt in loaded:
        follows = receipt.folder_date > first.folder_date or (first.load_type == "full" != receipt.load_type)
        if follows and _slot(receipt) not in slots:
            raise Refusal(
                f"{first.file} is late or has changed, and would overwrite newer rows from {receipt.file}, "
                "which has left landing. Put that file back, or land the rows that still hold under "
                f"{first.business_date}."
            )
    plan.load += available[start:]
