"""Which column of a sample holds which field.

A name counts where the values bear it out. Without one, the values and their place decide, and
where another column could as well be meant, the choice is marked as doubtful.
"""

import re
from collections.abc import Sequence
from statistics import median

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.column import FEW_ROWS, Column
from urlsift.service.logs.inference.names import HINTED, KNOWN, KNOWN_ENDING, RULED_OUT, UNNAMED
from urlsift.service.logs.text.lines import Field

URL_FIELDS = (Field.URL, Field.PATH, Field.REQUEST)
_SMALL_SIZE = 100  # Most answers have more bytes, and take fewer milliseconds.
_ANYTHING = re.compile(".*", re.DOTALL)


class Choice:
    """The columns for each field, best first."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns: dict[Field, list[Column]] = {}
        self.doubts: dict[Field, Column] = {}
        self._free = list(columns)
        self._at = {column.place: column for column in columns if column.place is not None}
        self._rows = len({row for column in columns for row in column.values})
        self._take(Field.MESSAGE, self._keys_known_as(Field.MESSAGE))
        self._choose(Field.METHOD, looks.METHOD)
        self._choose(Field.REQUEST, looks.REQUEST)
        self._choose_time()
        self._choose_status()
        self._choose_url()
        self._choose_headers()
        self._choose_addresses()
        self._choose_host()
        self._choose_query()
        self._choose_size()
        self._choose_message()
        # Values that fail their name are still read, so that they are reported and not just lost.
        for field in (
            Field.METHOD,
            Field.TIME,
            Field.STATUS,
            Field.BYTES,
            Field.HOST,
            Field.CLIENT,
        ):
            if field not in self.columns:
                self._take(field, self._keys_known_as(field))

    def first(self, *fields: Field) -> Column | None:
        """Return the best column of the first of these fields that has one."""
        return next((self.columns[field][0] for field in fields if field in self.columns), None)

    def has_origin(self) -> bool:
        """Whether the log puts a scheme and host before the URL, as few clients do."""
        column = self.first(*URL_FIELDS)
        if column is None or not column.mostly(looks.ABSOLUTE_REQUEST):
            return False
        is_secure = all("https://" in value[:30] for value in column.values.values())
        return is_secure or len(column.values) >= FEW_ROWS

    def _choose(self, field: Field, look: re.Pattern[str]) -> None:
        self._take(field, self._named(field, look) or self._unnamed(field, look)[:1])

    def _choose_time(self) -> None:
        unnamed = self._unnamed(Field.TIME, looks.TIME)
        # A time in Apache's style is the server's own, and one before it may be a wrapper's.
        unnamed.sort(key=lambda c: (not c.mostly(looks.LOCAL_TIME), c.mostly(looks.COUNT)))
        named = self._named(Field.TIME, looks.TIME)
        dates = [column for column in self._free if column.mostly(looks.DATE)]
        clocks = [column for column in self._free if column.mostly(looks.CLOCK)]
        if dates and clocks and not named:
            self._take(Field.DATE, dates[:1])
            self._take(Field.TIME, clocks[:1])
        else:
            self._take(Field.TIME, named or unnamed[:1])
            self._take(Field.DATE, self._keys_known_as(Field.DATE))

    def _choose_status(self) -> None:
        if self._take(Field.STATUS, self._named(Field.STATUS, looks.STATUS)):
            return
        found = self._unnamed(Field.STATUS, looks.USUAL_STATUS)
        if len(found) > 1:
            found = [column for column in found if not column.mostly(looks.USUAL_PORT)] or found
        request = self.first(Field.REQUEST, Field.METHOD)
        after = request.place or 0 if request else 0
        # An upstream's status is missing where the proxy has answered by itself.
        found.sort(key=lambda column: (-len(column.values), (column.place or 0) < after))
        if self._take(Field.STATUS, found[:1]) and not self._follows(found[0], request):
            rivals = [other for other in found if len(other.values) == len(found[0].values)]
            self._doubt(Field.STATUS, any(other.values != found[0].values for other in rivals))

    def _choose_url(self) -> None:
        def strength(column: Column) -> float:
            return max(column.strength(field) for field in URL_FIELDS)

        def has_query(column: Column) -> bool:
            return column.share(looks.WITH_QUERY) > 0

        found = [c for c in self._free if strength(c) > RULED_OUT and c.mostly(looks.TARGET)]
        named = [column for column in found if strength(column) >= HINTED]
        named.sort(
            key=lambda c: (has_query(c) and _is_own(c, strength(c)), strength(c)), reverse=True
        )
        if not named and Field.REQUEST not in self.columns:
            named = self._unnamed_url(found)
        if not named:
            for field in URL_FIELDS:
                self._take(field, self._keys_known_as(field))
            return
        best = named[0]
        twins = [c for c in found if c is not best and _same_paths(c, best)]
        others = sorted(
            {*named[1:], *twins}, key=lambda c: (has_query(c), strength(c)), reverse=True
        )
        if best.strength(Field.PATH) < KNOWN_ENDING:
            self._take(Field.URL, [best])
            self._take(Field.PATH, others)
        else:
            # A twin that has a query replaces the path. One that has none is replaced by it.
            self._take(Field.URL, [column for column in others if column in twins])
            self._take(Field.PATH, [best, *(column for column in others if column not in twins)])

    def _unnamed_url(self, found: list[Column]) -> list[Column]:
        """A path alone is as likely a file's, so something else must speak of a request."""
        has_address = any(column.mostly(looks.ADDRESSES) for column in self._free)
        if not found or not (has_address or self.first(Field.METHOD, Field.STATUS)):
            return []
        method = self.first(Field.METHOD)
        found = sorted(
            found,
            key=lambda c: (
                c.mostly(looks.PATH),
                self._follows(c, method),
                len(c.values),
                c.variety(),
            ),
            reverse=True,
        )
        rivals = [c for c in found[1:] if c.mostly(looks.PATH) and not _same_paths(c, found[0])]
        if rivals and not self._follows(found[0], method):
            self.doubts[Field.URL] = found[0]
        return found[:1]

    def _choose_headers(self) -> None:
        agents = [c for c in self._unnamed(Field.USER_AGENT) if c.share(looks.USER_AGENT) >= 0.5]
        agents.sort(key=lambda c: (c.share(looks.BROWSER), c.variety(), c.place or 0), reverse=True)
        links = [c for c in self._unnamed(Field.REFERER) if c.share(looks.LINK) >= 0.5]
        usual = self._usual_headers()
        # A client can send anything in these, so their usual places count unless both disagree.
        is_swapped = usual and usual[1] in links and usual[0] not in links
        if usual and (usual[1] in agents or not (agents or is_swapped)):
            is_other = self._rows >= FEW_ROWS and usual[0].mostly(looks.HOST)
            agents, links = usual[1:], links if is_other or links else usual[:1]
        # Some nginx formats have `ua=` for the upstream's address.
        named = [c for c in self._named(Field.USER_AGENT) if not c.mostly(looks.WITH_PORT)]
        self._take(Field.USER_AGENT, named or agents[:1])
        links = [column for column in links if column in self._free]
        links.sort(key=lambda column: column.mostly(looks.PRIVATE_LINK))
        if not self._take(Field.REFERER, self._named(Field.REFERER)):
            self._take(Field.REFERER, links[:1])
            self._doubt(Field.REFERER, len(links) > 1 and not links[1].mostly(looks.PRIVATE_LINK))

    def _usual_headers(self) -> list[Column]:
        """Return the two quoted columns after a status and a size, as the combined format has."""
        status = self.first(Field.STATUS)
        if status is None or not self._follows(status, self.first(Field.REQUEST)):
            return []
        pair = [self._beside(status, 2), self._beside(status, 3)]
        found = [c for c in pair if c and c.is_quoted and not c.name and c in self._free]
        return found if len(found) == 2 else []

    def _choose_addresses(self) -> None:
        self._take(Field.CLIENT, self._named(Field.CLIENT, looks.ADDRESSES, Field.FORWARDED_FOR))
        self._take(Field.FORWARDED_FOR, self._named(Field.FORWARDED_FOR, looks.ADDRESSES))
        found = [
            column
            for column in self._unnamed(Field.CLIENT, looks.ADDRESSES)
            if column.strength(Field.HOST) < HINTED or self._is_remote_host(column)
        ]
        visitors = [column for column in found if not self._is_server(column, found)]
        if Field.CLIENT not in self.columns:
            peers = [column for column in visitors if not self._is_forwarded(column, visitors)]
            peers.sort(key=lambda c: (c.share(looks.PRIVATE_ADDRESS), -c.variety()))
            usual = self._usual_client(visitors)
            self._take(Field.CLIENT, usual or peers[:1])
            is_unclear = len({*(tuple(column.values.values()) for column in peers)}) > 1
            self._doubt(Field.CLIENT, is_unclear and (not usual or usual[0] is not peers[0]))
        if Field.FORWARDED_FOR not in self.columns:
            others = [c for c in visitors if c in self._free and c.place is not None]
            others = [c for c in others if not c.mostly(looks.PRIVATE_ADDRESS) or _has_list(c)]
            self._take(Field.FORWARDED_FOR, sorted(others, key=_has_list, reverse=True)[:1])

    def _usual_client(self, visitors: list[Column]) -> list[Column]:
        """Return the column that stands where the common format has its client, even a name."""
        time = self.first(Field.TIME)
        if time is None or not time.mostly(looks.LOCAL_TIME):
            return []
        client, identity = self._beside(time, -3), self._beside(time, -2)
        if client is None or client not in self._free or identity is None or identity.values:
            return []
        is_name = not visitors and client.place == 0 and bool(client.values)
        return [client] if client in visitors or is_name else []

    def _is_remote_host(self, column: Column) -> bool:
        """Apache's `%h` is often logged as `host`."""
        return column.name.lower() == "host" and not self.first(Field.CLIENT, Field.FORWARDED_FOR)

    def _is_server(self, column: Column, addresses: list[Column]) -> bool:
        if not column.mostly(looks.PRIVATE_ADDRESS):
            return len(addresses) > 1 and _has_fixed_port(column)
        is_late = column is not addresses[0] and column.mostly(looks.WITH_PORT)
        return _has_fixed_port(column) or is_late

    def _is_forwarded(self, column: Column, addresses: list[Column]) -> bool:
        is_set_apart = column.is_quoted and not all(other.is_quoted for other in addresses)
        has_gaps = len(column.values) < max(len(other.values) for other in addresses)
        return len(addresses) > 1 and (_has_list(column) or is_set_apart or has_gaps)

    def _choose_host(self) -> None:
        named = self._named(Field.HOST, looks.HOST)
        named += [c for c in self._keys_known_as(Field.HOST) if c not in named and c.name != "host"]
        if self._take(Field.HOST, named):
            return
        found = [c for c in self._unnamed(Field.HOST) if c.share(looks.USUAL_HOST) >= 0.5]
        found = [column for column in found if column.place is not None or len(column.name) <= 3]
        found.sort(key=lambda column: (len(column.values), column.variety()), reverse=True)
        if self._take(Field.HOST, found[:1]):
            self._doubt(Field.HOST, any(other.values != found[0].values for other in found))

    def _choose_size(self) -> None:
        """A size repeats where the URL and status do, and a duration does not."""
        status = self.first(Field.STATUS)
        url, named = self.first(*URL_FIELDS), self._named(Field.BYTES, looks.COUNT)
        if len(named) > 1 and named[0].name == named[1].name and url and url.place is not None:
            named = [column for column in named if (column.place or 0) > url.place] or named
            self.doubts[Field.BYTES] = named[0]
        if self._take(Field.BYTES, named or self._usual_size()):
            return
        asked = [url, self.first(Field.QUERY), status]
        found, is_steady, is_large = [], {}, {}
        for column in self._unnamed(Field.BYTES, looks.COUNT):
            is_steady[column] = column.repeats_with([other for other in asked if other])
            typical = median(map(_number, column.values.values()))
            is_large[column] = typical >= _SMALL_SIZE
            # A key with a name of its own is something else, and so is a small, restless number.
            is_nameless = column.place is not None or (status and len(column.name) <= 3)
            is_restless = is_steady[column] is False and typical < 10 * _SMALL_SIZE
            is_likely = self._follows(column, status) or not is_restless
            if is_nameless and is_likely and not self._is_no_size(column, status):
                found.append(column)
        steady = [
            c for c in found if is_steady[c] and (c.variety() > 1 or self._follows(c, status))
        ]
        found = steady or found
        found.sort(
            key=lambda column: (is_large[column], self._follows(column, status)), reverse=True
        )
        if self._take(Field.BYTES, found[:1]):
            is_plain = is_steady[found[0]] is None and self._follows(found[0], status)
            has_rival = len(found) > 1 and (is_large[found[1]] or not steady)
            self._doubt(Field.BYTES, has_rival or not (steady or is_plain))

    def _usual_size(self) -> list[Column]:
        """Return a lone number between the status and quoted text, as the combined format has."""
        status = self.first(Field.STATUS)
        if status is None or not self._follows(status, self.first(Field.REQUEST)):
            return []
        size, after = self._beside(status, 1), self._beside(status, 2)
        is_lone = after is not None and after.is_quoted and not after.share(looks.COUNT)
        return (
            [size] if is_lone and size in self._unnamed(Field.BYTES, looks.COUNT) and size else []
        )

    def _is_no_size(self, column: Column, status: Column | None) -> bool:
        """Whether it is a port, a second status, a counter, or a constant such as a process id."""
        is_status = status is not None and column.values.items() <= status.values.items()
        numbers = list(map(_number, column.values.values()))
        counts_up = column.variety() >= FEW_ROWS and numbers == sorted(numbers)
        is_first = column.place is not None and all(
            column.place < (other.place or 0)
            for other in (status, self.first(*URL_FIELDS))
            if other
        )
        is_constant = is_first and column.variety() == 1
        is_port = column.share(looks.USUAL_PORT) == 1
        return is_port or (
            (is_status or counts_up or is_constant) and not self._follows(column, status)
        )

    def _choose_query(self) -> None:
        url = self.first(*URL_FIELDS)
        named = [c for c in self._named(Field.QUERY) if c.strength(Field.QUERY) >= KNOWN_ENDING]
        if self._take(Field.QUERY, named or self._named(Field.QUERY, looks.QUERY)):
            return
        if url and not url.share(looks.WITH_QUERY):
            self._take(Field.QUERY, self._unnamed(Field.QUERY, looks.QUERY)[:1])

    def _choose_message(self) -> None:
        if not self.first(*URL_FIELDS):
            found = [c for c in self._free if c.place is None and c.share(looks.LOG_LINE) > 0]
            self._take(Field.MESSAGE, sorted(found, key=lambda c: c.share(looks.LOG_LINE))[-1:])

    def _named(
        self, field: Field, look: re.Pattern[str] = _ANYTHING, unless: Field | None = None
    ) -> list[Column]:
        found = [
            column
            for column in self._free
            if column.strength(field) >= HINTED
            and (unless is None or column.strength(unless) < column.strength(field))
            and column.mostly(look)
        ]
        return sorted(found, key=lambda column: (-column.strength(field), column.name.count(".")))

    def _unnamed(self, field: Field, look: re.Pattern[str] = _ANYTHING) -> list[Column]:
        """Return the columns whose names say nothing against the field, nor point to another."""
        return [
            column
            for column in self._free
            if column.strength(field) == UNNAMED
            and not _points_elsewhere(column, field)
            and column.mostly(look)
        ]

    def _keys_known_as(self, field: Field) -> list[Column]:
        found = self._named(field)
        return [
            column for column in found if column.place is None and column.strength(field) >= KNOWN
        ]

    def _take(self, field: Field, columns: list[Column]) -> bool:
        if columns:
            self.columns.setdefault(field, []).extend(columns)
            self._free = [column for column in self._free if column not in columns]
        return bool(columns)

    def _doubt(self, field: Field, is_doubtful: bool) -> None:
        if is_doubtful and field in self.columns:
            self.doubts[field] = self.columns[field][0]

    def _beside(self, column: Column, step: int) -> Column | None:
        return None if column.place is None else self._at.get(column.place + step)

    @staticmethod
    def _follows(column: Column, other: Column | None) -> bool:
        return other is not None and other.place is not None and column.place == other.place + 1


def _points_elsewhere(column: Column, field: Field) -> bool:
    """What a client sends in a header may look like any field."""
    headers = {Field.USER_AGENT, Field.REFERER, Field.QUERY} - {field}
    return any(column.strength(header) >= HINTED for header in headers)


def _is_own(column: Column, strength: float) -> bool:
    """Whether a URL is surely the request's, and not one that it mentions, such as `next_url`."""
    return strength >= KNOWN_ENDING or bool(re.search("(?i)req|full|raw|orig", column.name))


def _same_paths(one: Column, other: Column) -> bool:
    def path(url: str) -> str:
        return re.sub(r"^\w+://[^/]*", "", url).partition("?")[0]

    rows = one.values.keys() & other.values.keys()
    return sum(path(one.values[row]) == path(other.values[row]) for row in rows) > len(rows) / 2


def _has_fixed_port(column: Column) -> bool:
    """A server listens on one low port, while its clients come from many high ones."""
    with_port = filter(looks.WITH_PORT.fullmatch, column.values.values())
    ports = {int(value.rpartition(":")[2]) for value in with_port}
    return column.mostly(looks.WITH_PORT) and 0 < max(ports) < 10_000 and len(ports) <= 3


def _has_list(column: Column) -> bool:
    return any("," in value for value in column.values.values())


def _number(value: str) -> float:
    return float(value) if looks.COUNT.fullmatch(value) else 0
