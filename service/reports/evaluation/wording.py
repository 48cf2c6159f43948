"""An evaluation's figures as captioned tables of text, the same in the terminal and the report."""

from dataclasses import dataclass

from urlsift.service.reports.evaluation.measure import (
    FAMILY_FALSE_ALARM_RATE,
    MAX_MISTAKES,
    Figures,
    Mistake,
)


@dataclass(frozen=True)
class Section:
    """A table whose first column names its rows. The cells may hold hostile text."""

    title: str
    headers: tuple[str, ...]
    rows: list[tuple[str, ...]]
    note: str = ""


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def rate(share: float) -> str:
    """A percentage that may be tiny, to two or three significant digits."""
    return f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.3g}%"


def headline(figures: Figures) -> list[tuple[str, str]]:
    return [
        ("Attacks", f"{figures['attacks']:,}"),
        ("Benign", f"{figures['benign']:,}"),
        ("ROC AUC", f"{figures['roc_auc']:.4f}"),
        ("Average precision", f"{figures['average_precision']:.4f}"),
    ]


def verdict_sentence(figures: Figures) -> str:
    verdicts = figures["verdicts"]
    return (
        f"A {figures['by']} of {verdicts['threshold']} or more flags {verdicts['caught']:,} of the "
        f"attacks ({percent(verdicts['recall'])}) and {verdicts['false_alarms']:,} of the benign "
        f"requests ({rate(verdicts['false_alarm_rate'])})."
    )


def sections(figures: Figures) -> list[Section]:
    return [
        section
        for section in (_recall(figures), _precision(figures), _families(figures))
        if section.rows
    ]


def mistake_lists(figures: Figures, most: int = MAX_MISTAKES) -> list[tuple[str, list[Mistake]]]:
    """Return up to `most` mistakes of each kind, under a title that says if there are more."""
    lists = [
        ("false alarms", figures["worst_false_alarms"], figures["distinct_false_alarms"]),
        ("misses", figures["worst_misses"], figures["distinct_misses"]),
    ]
    return [
        (f"Worst {name}: {most} of {total:,} URLs" if total > most else f"All {name}", worst[:most])
        for name, worst, total in lists
    ]


def mistake_facts(mistake: Mistake) -> str:
    """How often it was made, the file's family for it, and why the detector objected."""
    facts = []
    if mistake["count"] > 1:
        facts.append(f"{mistake['count']:,} times")
    if mistake["family"]:
        facts.append(f"labelled {mistake['family']}")
    if evidence := mistake["evidence"]:
        place = f"`{evidence['name']}`" if evidence["name"] else f"the {evidence['part']}"
        facts.append(f"taken for {mistake['kind']} in {place}")
    if mistake["unusual"]:
        facts.append(mistake["unusual"])
    return " · ".join(facts)


def _recall(figures: Figures) -> Section:
    points = figures["recall_at_false_alarms"]
    too_few = [point for point in points if not point["allowed_alarms"]]
    return Section(
        "Recall at fixed false-alarm rates",
        ("rate", "alarms allowed", f"{figures['by']} above", "recall"),
        [
            (
                rate(point["false_alarm_rate"]),
                f"{point['allowed_alarms']:,}",
                f"{point['threshold']:.4f}",
                percent(point["recall"]),
            )
            for point in points
        ],
        f"Too few benign requests to measure {rate(too_few[-1]['false_alarm_rate'])} or less."
        if too_few
        else "",
    )


def _precision(figures: Figures) -> Section:
    return Section(
        "Precision in the top k",
        ("k", "precision", "best possible"),
        [
            (f"{top['k']:,}", percent(top["precision"]), percent(top["best_possible"]))
            for top in figures["precision_in_top"]
        ],
    )


def _families(figures: Figures) -> Section:
    left_out = figures["families_left_out"]
    recall = f"recall at {rate(FAMILY_FALSE_ALARM_RATE)}"
    return Section(
        "By family",
        ("family", "label", "requests", "flagged", recall, "ROC AUC"),
        [
            (
                family["name"] or "(none)",
                "attack" if family["attack"] else "benign",
                f"{family['requests']:,}",
                f"{family['flagged']:,}",
                percent(family["recall"]),
                "" if family["roc_auc"] is None else f"{family['roc_auc']:.4f}",
            )
            for family in figures["families"]
        ],
        f"{left_out:,} more are left out." if left_out else "",
    )
