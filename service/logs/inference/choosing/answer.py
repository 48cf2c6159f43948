"""What the server adds: the time, the status and the size."""

from statistics import median

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import URL_FIELDS, Choice
from urlsift.service.logs.inference.column import FEW_ROWS, Column
from urlsift.service.logs.text.lines import Field

_SMALL_SIZE = 100  # Most answers have more bytes,
_LONG_WAIT = 1000  # and take fewer milliseconds.


def choose_time(choice: Choice) -> None:
    named = choice.named(Field.TIME, looks.TIME)
    dates = [column for column in choice.free if column.mostly(looks.DATE)]
    clocks = [column for column in choice.free if column.mostly(looks.CLOCK)]
    if dates and clocks and not named:
        choice.take(Field.DATE, dates[:1])
        choice.take(Field.TIME, clocks[:1])
        return
    unnamed = choice.unnamed(Field.TIME, looks.TIME)
    # A time in Apache's style is the server's own, and one before it may be a wrapper's.
    unnamed.sort(
        key=lambda column: (not column.mostly(looks.LOCAL_TIME), column.mostly(looks.COUNT))
    )
    choice.take(Field.TIME, named or unnamed[:1])
    choice.take(Field.DATE, choice.known_keys(Field.DATE))


def choose_status(choice: Choice) -> None:
    if choice.take(Field.STATUS, choice.named(Field.STATUS, looks.STATUS)):
        return
    found = choice.unnamed(Field.STATUS, looks.USUAL_STATUS)
    request = choice.first(Field.REQUEST, Field.METHOD)
    # An upstream's status is missing where the proxy has answered by itself.
    found.sort(key=lambda column: (-len(column.values), column.precedes(request)))
    for best in found[:1]:
        has_rival = any(
            len(c.values) == len(best.values) and c.values != best.values for c in found
        )
        choice.take(Field.STATUS, [best], is_doubtful=has_rival and not best.follows(request))


def choose_size(choice: Choice) -> None:
    """A size repeats where the URL and status do, and a duration does not."""
    if _choose_named_size(choice) or choice.take(Field.BYTES, _usual_size(choice)):
        return
    status = choice.first(Field.STATUS)
    asked = list(filter(None, [choice.first(*URL_FIELDS), choice.first(Field.QUERY), status]))
    counts = [c for c in choice.unnamed(Field.BYTES, looks.COUNT) if _may_be_size(choice, c)]
    repeats = {column: column.repeats_with(asked) for column in counts}
    steady = [c for c in counts if repeats[c] and (c.variety() > 1 or c.follows(status))]
    found = steady or [
        c
        for c in counts
        if c.follows(status) or repeats[c] is not False or _typical(c) > _LONG_WAIT
    ]
    large = [column for column in found if _typical(column) >= _SMALL_SIZE]
    if best := max(large or found, key=lambda column: column.follows(status), default=None):
        is_alone = len(found) == 1 and repeats[best] is None and best.follows(status)
        choice.take(Field.BYTES, [best], is_doubtful=len(large) > 1 or not (steady or is_alone))


def _choose_named_size(choice: Choice) -> bool:
    """Text may have `bytes` after several numbers. Those before the URL are the request's."""
    named = choice.named(Field.BYTES, looks.COUNT)
    is_unclear = len(named) > 1 and named[0].name == named[1].name
    if is_unclear:
        named.sort(key=lambda column: column.precedes(choice.first(*URL_FIELDS)))
    return choice.take(Field.BYTES, named, is_doubtful=is_unclear)


def _usual_size(choice: Choice) -> list[Column]:
    """Return a lone number between the status and quoted text, as the combined format has."""
    status = choice.first(Field.STATUS)
    if status is None or not status.follows(choice.first(Field.REQUEST)):
        return []
    after = choice.beside(status, 2)
    if after is None or not after.is_quoted or after.share(looks.COUNT):
        return []
    return [c for c in choice.unnamed(Field.BYTES, looks.COUNT) if c.follows(status)]


def _may_be_size(choice: Choice, column: Column) -> bool:
    """Whether it is no port, second status, counter, or constant such as a process id."""
    status, numbers = choice.first(Field.STATUS), _numbers(column)
    is_zero = len(numbers) >= FEW_ROWS and not any(numbers)
    if not column.is_nameless or is_zero or column.share(looks.USUAL_PORT) == 1:
        return False
    if status is None and column.place is None:
        return False
    is_status = status is not None and column.values.items() <= status.values.items()
    counts_up = column.variety() >= FEW_ROWS and numbers == sorted(numbers)
    is_early = column.precedes(choice.first(*URL_FIELDS)) and (
        not status or column.precedes(status)
    )
    return column.follows(status) or not (
        is_status or counts_up or (is_early and column.variety() == 1)
    )


def _typical(column: Column) -> float:
    return median(_numbers(column))


def _numbers(column: Column) -> list[int]:
    return [int(value) for value in column.values.values() if looks.COUNT.fullmatch(value)]
