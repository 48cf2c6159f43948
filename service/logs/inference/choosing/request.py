"""What was asked for: the URL, its query and its host."""

import re

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import URL_FIELDS, Choice
from urlsift.service.logs.inference.column import MOST, Column
from urlsift.service.logs.inference.names import HINTED, KNOWN_ENDING, RULED_OUT
from urlsift.service.logs.text.lines import Field


def choose_url(choice: Choice) -> None:
    """Of several URLs, one becomes the URL and the others its path, so that a query is kept."""
    found = [c for c in choice.free if _strength(c) > RULED_OUT and c.mostly(looks.TARGET)]
    method = choice.first(Field.METHOD)

    def promise(column: Column) -> tuple[bool, bool, float]:
        is_by_method = method is not None and column.parent == method.parent
        return _has_query(column) and _is_own(column), is_by_method, _strength(column)

    named = sorted((c for c in found if _strength(c) >= HINTED), key=promise, reverse=True)
    if not named:
        if Field.REQUEST in choice.columns or not _choose_unnamed_url(choice, found):
            _choose_odd_url(choice)
        return
    best = named[0]
    twins = [column for column in found if column is not best and _same_paths(column, best)]
    others = list(dict.fromkeys([*named[1:], *twins]))
    others.sort(key=lambda column: (_has_query(column), _strength(column)), reverse=True)
    if best.strength(Field.PATH) < KNOWN_ENDING:
        choice.take(Field.URL, [best])
        choice.take(Field.PATH, others)
    else:
        choice.take(Field.URL, [column for column in others if column in twins])
        choice.take(Field.PATH, [best, *(column for column in others if column not in twins)])


def choose_query(choice: Choice) -> None:
    known = [c for c in choice.named(Field.QUERY) if c.strength(Field.QUERY) >= KNOWN_ENDING]
    if choice.take(Field.QUERY, known or choice.named(Field.QUERY, looks.QUERY)):
        return
    if (url := choice.first(*URL_FIELDS)) and not _has_query(url):
        choice.take(Field.QUERY, choice.unnamed(Field.QUERY, looks.QUERY)[:1])


def choose_host(choice: Choice) -> None:
    named = choice.beside_url(Field.HOST, looks.HOST) + choice.named(Field.HOST, looks.HOST)
    # A host may have no dot. But such a value of plain `host` is often the shipper's machine.
    named += [column for column in choice.known_keys(Field.HOST) if column.name != "host"]
    if choice.take(Field.HOST, named):
        return
    found = [
        column
        for column in choice.unnamed(Field.HOST)
        if column.is_nameless and column.share(looks.USUAL_HOST) >= 0.5
    ]
    found.sort(key=lambda column: (len(column.values), column.variety()), reverse=True)
    choice.take(Field.HOST, found[:1], is_doubtful=any(c.values != found[0].values for c in found))


def choose_message(choice: Choice) -> None:
    """A record with no URL of its own may hold a log line under any key."""
    if not choice.first(*URL_FIELDS):
        found = [c for c in choice.free if c.place is None and c.share(looks.LOG_LINE) > 0]
        choice.take(Field.MESSAGE, sorted(found, key=lambda c: c.share(looks.LOG_LINE))[-1:])


def _choose_unnamed_url(choice: Choice, found: list[Column]) -> bool:
    """A path alone is as likely a file's, so something else must speak of a request."""
    has_address = any(column.mostly(looks.ADDRESSES) for column in choice.free)
    found = [column for column in found if column.mostly(looks.PATH) or column.mostly(looks.LINK)]
    if not found or not (has_address or choice.first(Field.METHOD, Field.STATUS)):
        return False
    method = choice.first(Field.METHOD)
    paths = [column for column in found if column.mostly(looks.PATH)]
    best = max(paths or found, key=lambda c: (c.follows(method), len(c.values), c.variety()))
    twins = [column for column in paths if column is not best and _same_paths(column, best)]
    has_rival = len(paths) > 1 + len(twins)
    choice.take(Field.URL, [best], is_doubtful=has_rival and not best.follows(method))
    choice.take(Field.PATH, twins)
    return True


def _choose_odd_url(choice: Choice) -> None:
    """Go by name alone: a list may hold bare payloads, and some logs drop the first slash."""
    for field in URL_FIELDS:
        choice.take(field, choice.known_keys(field))
    if choice.first(Field.METHOD) and not choice.first(*URL_FIELDS):
        paths = [c for c in choice.named(Field.URL) if c.name.lower().endswith("path")]
        choice.lacks_slash = choice.take(Field.PATH, [c for c in paths if c.place is None][:1])


def _strength(column: Column) -> float:
    return max(column.strength(field) for field in URL_FIELDS)


def _has_query(column: Column) -> bool:
    return column.share(looks.WITH_QUERY) > 0


def _is_own(column: Column) -> bool:
    """Whether a URL is surely the request's, and not one that it mentions, such as `next_url`."""
    return _strength(column) >= KNOWN_ENDING or bool(
        re.search("(?i)req|full|raw|orig", column.name)
    )


def _same_paths(one: Column, other: Column) -> bool:
    def path(url: str) -> str:
        return re.sub(r"^\w+://[^/]*", "", url).partition("?")[0]

    rows = one.values.keys() & other.values.keys()
    return sum(path(one.values[row]) == path(other.values[row]) for row in rows) > MOST * len(rows)
