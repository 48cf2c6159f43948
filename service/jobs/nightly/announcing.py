"""Telling analysts of a model's routines, since a few colluding clients could have faked one."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from urlsift.service.findings.behaviour.notices import Notice
from urlsift.service.findings.site.routines import Routine


def notices_of(routines: Iterable[Routine], day: date, zone: ZoneInfo) -> list[Notice]:
    """Return a notice on `day` for each routine that traffic earned. Of a verdict, people know."""
    first, last = (datetime.combine(day, clock, zone) for clock in (time.min, time(23, 59, 59)))
    moment = min(max(first, datetime.now(UTC)), last)
    return [
        Notice(routine.id, routine.host, routine.example or "/", _reason(routine), moment)
        for routine in routines
        if routine.grounds != "verdict"
    ]


def _reason(routine: Routine) -> str:
    return f"{routine.summary} If that is wrong, run `urlsift models refuse {routine.id}`."
