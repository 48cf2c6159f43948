"""How a routine comes about: clients earn it over days, or an analyst's verdict grants it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.group_ids import OWN, TEXT, VIEW, WIDE
from urlsift.featurizer.features.shapes import JOINERS, LETTERS
from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.featurizer.kernels.texts import Integers
from urlsift.featurizer.parsing.fields import PATH
from urlsift.models.site.fitting.sent import Sent, votes
from urlsift.models.text.model import TextModel

_CLIENTS, _DAYS = 3, 3  # that earn a routine
_CROWD, _WEAK = 8, 3.0  # this many clients earn it for one text, if its margin is no higher
_PATHS = 3  # on which a key takes the same kind, before it is excused on any path
_MONITOR_HOURS = 8  # of each day
_SHARE_OF_FEW, _SHARE_OF_CROWD = 0.3, 0.05  # of a group's clients, who send what is flagged there
_OUTLIERS = 0.01  # the share of the clients whose margins are above what is excused
_SLACK = 3.0  # tomorrow's queries have higher margins than today's
_TEXT_SLACK = 1.0
_ORDINARY_PER_STRAY = 10
_MOST_CLEARED = 5  # texts of a strict group; more are a scanner's
_MOST_CLEARED_KINDS = 2


class Routine(NamedTuple):
    """One routine, with a field that has it: its part, its request, and its place in that."""

    id: np.uint64
    level: int
    allowance: NDArray[np.float32]
    kinds: list[int]
    grounds: Literal["clients", "monitor", "verdict"]
    clients: int
    days: int
    part: int
    request: int
    place: int


@dataclass(frozen=True)
class History:
    """For each flagged request, when it came, and what else its client did."""

    days: Integers
    hours: Integers  # of that day, in which it came
    is_served: Mask
    ordinary: Integers  # the client's unflagged and served requests, or 0 if all are to this page
    refused: Integers


class _Use(NamedTuple):
    is_loose: bool  # the typical client's values are full of punctuation
    share: float  # of the clients, who send what is flagged


class Witnesses:
    """The flagged fields of a site's traffic, and which of their clients can be believed."""

    def __init__(self, text: TextModel, served: Sent, flagged: Sent, history: History) -> None:
        self._text, self._served, self._flagged = text, served, flagged
        rows = flagged.fields.rows
        self._days, self._hours = history.days[rows], history.hours[rows]
        self._ordinary, self._refused = history.ordinary[rows], history.refused[rows]
        self._is_served = history.is_served[rows]
        self._is_path = flagged.fields.parts == PATH
        self._is_probe = self._is_path & (text.kinds[flagged.kinds] == "probe")

    def earned(self) -> list[Routine]:
        """Return the routines that the traffic has earned."""
        is_good = ~self._is_hostile & (self._ordinary > 0) & (self._refused <= self._ordinary)
        routines, flagged = [], self._flagged
        is_covered = np.zeros(len(flagged), np.bool_)
        # The widest come first, and what they cover is not listed again.
        for level, rows in sorted(self._candidates, key=lambda candidate: -len(candidate[1])):
            good = rows[is_good[rows]]
            # Bots on a page that ignores its query are many, and a few of them seem ordinary.
            is_majority = 2 * _count(flagged.clients[good]) >= _count(flagged.clients[rows])
            is_new = not is_covered[good].all()
            if is_majority and is_new and self._is_enough(level, good):
                routines.append(self._routine(level, good, "clients"))
                is_covered[rows] = True
        return routines + [
            self._routine(TEXT, rows, "monitor")
            for rows in self._polls
            if not (self._is_hostile[rows].any() or is_covered[rows].all())
        ]

    def granted(self, cleared: Sent, text: TextModel) -> list[Routine]:
        """Return the routines that benign verdicts on these fields grant.

        A verdict excuses its kind in a group that takes such text, and only its own text in any
        other. One on a scanner's payload means "this client is ours", and excuses nothing.
        """
        texts = self._flagged.ids[:, TEXT]
        scanned = np.setdiff1d(texts[self._is_scanner], texts[~self._is_hostile])
        cleared = cleared[~np.isin(cleared.ids[:, TEXT], scanned)]
        peaks = text.kind_margins(cleared.fields)
        has_key = (cleared.fields.parts != PATH) & (cleared.ids[:, OWN] != 0)

        def grant(level: int, rows: Integers, slack: float) -> Routine:
            allowance = np.maximum(peaks[rows].max(axis=0) + slack, 0)
            kinds, first = np.unique(cleared.kinds[rows]).tolist(), rows[0]
            return Routine(
                cleared.ids[first, level],
                level,
                allowance,
                kinds,
                "verdict",
                0,
                0,
                *cleared.origin(first),
            )

        routines = []
        for rows in _split(np.where(has_key, cleared.ids[:, OWN], cleared.ids[:, TEXT])):
            is_one_syntax = _count(cleared.kinds[rows]) <= _MOST_CLEARED_KINDS
            if (
                has_key[rows[0]]
                and is_one_syntax
                and self._use_of(OWN, cleared.ids[rows[0], OWN]).is_loose
            ):
                routines.append(grant(OWN, rows, _SLACK))
            elif len(each := _split(cleared.ids[rows, TEXT])) <= _MOST_CLEARED:
                routines += [grant(TEXT, rows[some], _TEXT_SLACK) for some in each]
        return routines

    @cached_property
    def _candidates(self) -> list[tuple[int, Integers]]:
        """The level and the rows of each group that is routine if its clients can be believed."""
        found = []
        for level, may_count in (
            (WIDE, self._is_probe | ~self._is_path),
            (VIEW, self._is_probe),
            (OWN, ~self._is_path),
            (TEXT, self._flagged.margins < _WEAK),
        ):
            ids = self._flagged.ids[:, level] * (may_count & self._is_served)
            found += [
                (level, rows)
                for rows in _split(ids, fewest=_CLIENTS)
                if self._is_enough(level, rows)
            ]
        return found

    @cached_property
    def _polls(self) -> list[Integers]:
        """The rows of each path that one client has been served round the clock."""
        is_busy = self._is_probe & self._is_served & (self._hours >= _MONITOR_HOURS)
        pairs = (self._flagged.ids[:, TEXT] ^ self._flagged.clients) * is_busy
        return [rows for rows in _split(pairs, _DAYS) if _count(self._days[rows]) >= _DAYS]

    @cached_property
    def _strays(self) -> Integers:
        """For each row, its client's flagged fields that no routine could explain."""
        ids = self._flagged.ids
        explained = [ids[rows[0], level] for level, rows in self._candidates]
        explained += [ids[rows[0], TEXT] for rows in self._polls]
        is_stray = ~np.isin(ids, np.array(explained, np.uint64)).any(axis=1)
        _, clients = np.unique(self._flagged.clients, return_inverse=True)
        return np.bincount(clients, is_stray).astype(np.int64)[clients]

    @cached_property
    def _is_hostile(self) -> Mask:
        return self._strays * _ORDINARY_PER_STRAY > self._ordinary

    @cached_property
    def _is_scanner(self) -> Mask:
        """Whose client sends more kinds of attack, to more places, than an application does."""
        flagged, is_scanner = self._flagged, np.zeros(len(self._flagged), np.bool_)
        places = np.where(self._is_path, flagged.ids[:, TEXT], flagged.ids[:, OWN])
        for rows in _split(flagged.clients * self._is_hostile, _MOST_CLEARED):
            is_varied = _count(flagged.kinds[rows]) > _MOST_CLEARED_KINDS
            is_scanner[rows] = is_varied and _count(places[rows]) > _PATHS
        return is_scanner

    def _is_enough(self, level: int, rows: Integers) -> bool:
        """Tell whether enough clients have sent one kind there, on enough days."""
        flagged = self._flagged[rows]
        ids, clients, kinds = flagged.ids, flagged.clients, flagged.kinds
        commonest = kinds == np.bincount(kinds, votes(kinds, clients), minlength=1).argmax()
        witnesses = _count(clients[commonest])
        if witnesses < _CLIENTS or _count(self._days[rows][commonest]) < _DAYS:
            return False
        if level == TEXT:
            return witnesses >= _CROWD
        if self._is_path[rows[0]]:
            # One file that many fetch is an exposed file, and not a folder that people browse.
            return _count(ids[:, TEXT]) > 1
        if level == WIDE and _count(ids[:, OWN]) < _PATHS:
            return False
        # Any busy parameter gets a few attacks, so the fewer witnesses there are, the more of its
        # clients they must be.
        use = self._use_of(level, ids[0, level])
        return use.is_loose and use.share >= (
            _SHARE_OF_CROWD if witnesses >= _CROWD else _SHARE_OF_FEW
        )

    def _use_of(self, level: int, group: np.uint64) -> _Use:
        order, ordered = self._by_id[level]
        start, end = (ordered.searchsorted(group, side) for side in ("left", "right"))
        values = self._served[order[start:end]]
        weights, is_flagged = votes(values.ids[:, level], values.clients), values.margins >= 0
        symbols = np.bitwise_count(values.shapes.symbols & ~(LETTERS | JOINERS))
        is_loose = 2 * weights[is_flagged | (symbols > 1)].sum() >= weights.sum()
        # One more of each, for a group that is too rare to be in the sample.
        share = (_count(values.clients[is_flagged]) + 1) / (_count(values.clients) + 1)
        return _Use(bool(is_loose), share)

    @cached_property
    def _by_id(self) -> dict[int, tuple[Integers, Ids]]:
        orders = {level: self._served.ids[:, level].argsort() for level in (OWN, WIDE)}
        return {level: (order, self._served.ids[order, level]) for level, order in orders.items()}

    def _routine(
        self, level: int, rows: Integers, grounds: Literal["clients", "monitor"]
    ) -> Routine:
        """Excuse each kind up to the margin that several of the clients have reached."""
        flagged = self._flagged[rows]
        clients, client_of = np.unique(flagged.clients, return_inverse=True)
        peaks = np.full((len(clients), len(self._text.kinds)), -np.inf, np.float32)
        np.maximum.at(peaks, client_of, self._text.kind_margins(flagged.fields))
        rank = min(max(_CLIENTS, int(_OUTLIERS * len(clients))), len(clients))
        reached = np.sort(peaks, axis=0)[-rank]
        allowance = np.maximum(reached + (_TEXT_SLACK if level == TEXT else _SLACK), 0)
        kinds = [kind for kind in np.argsort(-reached).tolist() if reached[kind] >= 0]
        days = _count(self._days[rows])
        kinds = kinds or [int(reached.argmax())]
        return Routine(
            flagged.ids[0, level],
            level,
            allowance,
            kinds,
            grounds,
            len(clients),
            days,
            *flagged.origin(0),
        )


def _count(values: NDArray[np.integer]) -> int:
    return len(np.unique(values))


def _split(ids: Ids, fewest: int = 1) -> list[Integers]:
    """Return the rows of each id other than 0 that has at least `fewest`."""
    order = np.argsort(ids, kind="stable")
    distinct, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    kept = (distinct != 0) & (counts >= fewest)
    return [
        order[start : start + count]
        for start, count in zip(starts[kept], counts[kept], strict=True)
    ]
