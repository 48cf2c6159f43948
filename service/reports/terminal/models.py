"""The model's versions, their cards and their routines, as lines for a terminal."""

import json
from collections.abc import Sequence

from urlsift.service.core.text import printable
from urlsift.service.findings.site.routines import Routine, routines_of
from urlsift.service.storage.redis.training.models import STARTER, History, ModelCard

_ROW = "{:<8} {:<13} {:<17} {:>13} {:>5} {:>8} {:>9}"


def version_lines(history: History) -> list[str]:
    def state(version: str, otherwise: str = "") -> str:
        if version != history.active:
            return otherwise
        return "active, held" if history.held else "active"

    header = ("version", "state", "trained (UTC)", "requests", "days", "attacks", "verdicts")
    rows = [
        (
            card.version,
            state(card.version, "refused" if card.refusal else ""),
            f"{card.created_at:%Y-%m-%d %H:%M}",
            f"{card.data.requests:,}",
            card.data.days,
            f"{card.data.known_attacks:,}",
            f"{card.data.attack_verdicts + card.data.benign_verdicts:,}",
        )
        for card in history.cards
    ]
    starter = (STARTER, state(STARTER), "built in", "", "", "", "")
    return [_ROW.format(*row).rstrip() for row in (header, *rows, starter)]


def card_lines(card: ModelCard) -> list[str]:
    lines = [
        f"{card.version} was trained at {card.created_at:%Y-%m-%d %H:%M} UTC ({card.trigger}), "
        f"in {card.seconds:,.0f} s, with the {card.preset} preset.",
        f"It learned from {card.data.describe()}.",
        "",
        f"At the gate it {'was refused' if card.refusal else 'passed'}:",
        *(f"  {check.result:<6}  {check.summary}" for check in card.checks),
        *(f"  warn    {w}" for w in card.warnings if all(w != c.summary for c in card.checks)),
        "",
        "Detector:",
        *(
            f"  {name}: {json.dumps(value)}"
            for name, value in card.detector.items()
            if name != "routines"
        ),
    ]
    return [*map(printable, lines), *routine_lines(routines_of(card.detector))]


def routine_lines(routines: Sequence[Routine]) -> list[str]:
    """Return a titled list after a blank line, or nothing."""
    lines = [f"  {routine.id}  {routine.summary}{_refusal(routine)}" for routine in routines]
    return ["", "Routines, which are not flagged:", *map(printable, lines)] if lines else []


def _refusal(routine: Routine) -> str:
    if routine.refused is None:
        return ""
    pending = ", but the active version still has it" if routine.in_use else ""
    return f" REFUSED by {routine.refused.by} on {routine.refused.at:%Y-%m-%d}{pending}."
