"""An evaluation for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from urlsift.service.core.text import printable, score_text
from urlsift.service.reports.evaluation import wording
from urlsift.service.reports.evaluation.measure import Figures, Mistake

_MISTAKES_SHOWN = 5  # of each kind; the report has more
_MAX_SHOWN_CHARACTERS = 240


def terminal_parts(figures: Figures) -> Iterator[RenderableType]:
    yield Text(" · ".join(f"{name} {value}" for name, value in wording.headline(figures)), "bold")
    yield Text(wording.verdict_sentence(figures))
    for section in wording.sections(figures):
        yield Text(f"\n{section.title}", "bold")
        yield _table(section)
        if section.note:
            yield Text(section.note, "dim")
    for title, mistakes in wording.mistake_lists(figures, _MISTAKES_SHOWN):
        if mistakes:
            yield Text(f"\n{title}", "bold")
            yield _mistakes(mistakes)


def _table(section: wording.Section) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for place, header in enumerate(section.headers):
        table.add_column(header, justify="right" if place else "left", overflow="fold")
    for row in section.rows:
        table.add_row(*map(_shown, row))
    return table


def _mistakes(mistakes: list[Mistake]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for mistake in mistakes:
        table.add_row(score_text(mistake["value"]), _shown(mistake["url"]))
        if facts := wording.mistake_facts(mistake):
            table.add_row("", _shown(facts), style="dim")
    return table


def _shown(text: str) -> Text:
    cut = "…" if len(text) > _MAX_SHOWN_CHARACTERS else ""
    return Text(printable(text[:_MAX_SHOWN_CHARACTERS]) + cut)
