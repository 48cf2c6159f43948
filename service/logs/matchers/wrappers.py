"""What syslog, journald, Docker, Kubernetes and shippers put around a line, taken off."""

import re

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    COLON,
    DOT,
    IS_DIGIT,
    IS_LETTER,
    IS_WORD,
    QUESTION,
    QUOTE,
    SEMICOLON,
    SLASH,
    SPACE,
    byte_set,
    constant,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import find_either
from urlsift.service.logs.fields import values
from urlsift.service.logs.fields.times import read_time
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES
from urlsift.service.logs.text.lines import (
    CLOSE_BRACKET,
    CLOSE_OBJECT,
    DASH,
    NEWLINE,
    OPEN_BRACKET,
    OPEN_OBJECT,
    RETURN,
    TAB,
    UNDERSCORE,
    Field,
    Fit,
    Flags,
    Lines,
    Spans,
    find,
)

DOCKER_PART_BYTES = 16 * 1024
_MAX_PREFIX_BYTES = 512
_ESCAPE, _LESS, _GREATER, _BAR, _UPPER_P, _LOWER_M = b"\x1b<>|Pm"
_STDOUT, _STDERR, _POD = constant(b"stdout "), constant(b"stderr "), constant(b"[pod/")
_HTTP, _HTTPS = constant(b"http://"), constant(b"https://")
_IN_NAME = IS_WORD | byte_set("-")
_LOG, _GZIP = constant(b"log"), constant(b".gz")
_IN_GROUP = IS_DIGIT | byte_set("abcdef")
_IN_PATH = _IN_NAME | byte_set("./")
_IN_TAG = _IN_NAME | byte_set("./[]@")
# A line's stream, if Kubernetes names it. To that is added whether more of the line follows.
_NO_STREAM, _OUTPUT, _ERRORS, _GOES_ON = 0, 2, 4, 1
_OPEN_PART = re.compile(
    rb'\S+ std(?:out|err) P |\{"log":".{%d,}(?<!\\n)","stream"' % DOCKER_PART_BYTES
)


def strip_prefixes(lines: Lines) -> None:
    """Narrow the unclaimed lines to what the server wrote. A prefix's time becomes the `STAMP`."""
    _drop_colours(lines.data, lines.bounds)
    streams = np.zeros(len(lines), np.uint8)
    _strip(lines.data, lines.bounds, lines.fit, lines.fields[Field.STAMP], streams)
    if (streams & _GOES_ON).any():
        _join_parts(lines, streams & ~np.uint8(_GOES_ON), (streams & _GOES_ON) > 0)


def messages(outer: Lines) -> Lines:
    """Return the lines that records wrap, row for row. Those with none count as claimed."""
    offsets, data = values.unescape(outer.data, outer.fields[Field.MESSAGE], outer.escaping)
    inner = Lines.at(data, np.stack([offsets[:-1], offsets[1:]]))
    starts, ends = inner.bounds
    inner.fit[starts == ends] = Fit.WHOLE
    goes_on = (ends - starts == DOCKER_PART_BYTES) & (data[ends - 1] != NEWLINE)
    for line_end in (NEWLINE, RETURN):
        ends -= (ends > starts) & (data[ends - 1] == line_end)
    if goes_on.any():
        _join_parts(inner, inner.unclaimed().astype(np.uint8), goes_on)
    return inner


def without_open_parts(text: bytes) -> int:
    """Return where the parts at the end of `text` begin, of a line whose last part is to come."""
    end = len(text)
    while end > max(0, len(text) - MAX_LINE_BYTES):
        start = text.rfind(b"\n", 0, end - 1) + 1
        if not _OPEN_PART.match(text, start, end):
            return end
        end = start
    return len(text) if end else 0


def _join_parts(lines: Lines, streams: Bytes, goes_on: Flags) -> None:
    """Put each whole line in the row of its first part. Two streams' parts may alternate."""
    joined = []
    for stream in np.unique(streams[goes_on]):
        rows = np.flatnonzero(streams == stream)
        is_later = np.append(False, goes_on[rows[:-1]])
        parts = goes_on[rows] | is_later
        joined += np.split(rows[parts], np.flatnonzero(~is_later[parts])[1:])
        lines.ignored[rows[is_later]] = True
        lines.fit[rows[is_later]] = Fit.WHOLE
    whole = Lines.of([b"".join(map(lines.text, rows))[:MAX_LINE_BYTES] for rows in joined])
    lines.bounds[:, [rows[0] for rows in joined]] = whole.bounds + lines.append(whole.data)


@lean_kernel
def _drop_colours(data: Bytes, bounds: Spans) -> None:
    """Remove a terminal's colour codes in place, which some servers write even to a file."""
    for row in range(bounds.shape[1] if find(data, 0, len(data), _ESCAPE) < len(data) else 0):
        at, size, end = bounds[0, row], bounds[0, row], bounds[1, row]
        while at < end:
            stop = at + 2
            if data[at] == _ESCAPE and stop < end and data[at + 1] == OPEN_BRACKET:
                while stop < end - 1 and (IS_DIGIT[data[stop]] or data[stop] == SEMICOLON):
                    stop += 1
                if data[stop] == _LOWER_M:
                    at = stop + 1
                    continue
            data[size] = data[at]
            at, size = at + 1, size + 1
        bounds[1, row] = size


@lean_kernel
def _strip(data: Bytes, bounds: Spans, fits: Bytes, stamps: Integers, streams: Bytes) -> None:
    for row in range(len(fits)):
        at, end = bounds[0, row], bounds[1, row]
        if fits[row] != Fit.NONE.value or _is_bare(data, at, end):
            continue
        for _ in range(3):  # Compose's name, Docker's stamp, and the server's own syslog header.
            before, limit = at, min(end, at + _MAX_PREFIX_BYTES)
            at = _after_container(data, _after_file_name(data, at, limit), limit)
            at, streams[row] = _after_stamped(data, at, limit, stamps, row)
            if at == before or streams[row] != _NO_STREAM:
                break
        if streams[row] == _NO_STREAM:  # The parts of a line are joined as they are.
            while at < end and data[at] == SPACE:
                at += 1
        if at < end and data[end - 1] == CLOSE_OBJECT and data[at] != OPEN_OBJECT:
            at = _json_start(data, at, end, stamps, row)
        bounds[0, row] = min(at, end)


@inline
def _is_bare(data: Bytes, start: int, end: int) -> bool:
    """Whether a line begins as most do, with an address or a brace, and so has no prefix."""
    at = _run_end(data, start, end, IS_DIGIT)
    return at == end or data[at] == (DOT if at > start else OPEN_OBJECT)


@inline
def _after_file_name(data: Bytes, start: int, end: int) -> int:
    """Pass grep's `/var/log/access.log.1:`, and its line number."""
    stop = _run_end(data, start, end, _IN_PATH)
    if stop + 1 >= end or data[stop] != COLON:
        return start
    at = (
        stop - len(_GZIP) if starts_with(data, max(start, stop - len(_GZIP)), stop, _GZIP) else stop
    )
    while at > start and (IS_DIGIT[data[at - 1]] or data[at - 1] in (DOT, DASH)):
        at -= 1
    at -= len(_LOG)
    if at <= start or not starts_with(data, at, stop, _LOG) or IS_LETTER[data[at - 1]]:
        return start
    number_end = _run_end(data, stop + 1, end, IS_DIGIT)
    if number_end in (stop + 1, end) or data[number_end] != COLON:
        return stop + 1
    # `2001:` may as well begin an IPv6 address, and then another of its groups comes next.
    after = _run_end(data, number_end + 1, end, _IN_GROUP)
    is_address = number_end == stop + 5 and after < end and data[after] == COLON
    return stop + 1 if is_address else number_end + 1


@inline
def _after_container(data: Bytes, start: int, end: int) -> int:
    """Pass Compose's `web-1  | ` or kubectl's `[pod/web/nginx] `."""
    if starts_with(data, start, end, _POD):
        return find(data, start, end, SPACE) + 1
    if start == end or not IS_LETTER[data[start]]:
        return start
    at = name_end = _run_end(data, start, end, _IN_NAME)
    while at < end and data[at] == SPACE:
        at += 1
    if at == name_end or at + 1 >= end or data[at] != _BAR or data[at + 1] != SPACE:
        return start
    # Bars may also part a log's own fields.
    is_numbered = name_end - start > 2 and data[name_end - 2] in (DASH, UNDERSCORE)
    return at + 2 if is_numbered or at - name_end > 1 else start


@inline
def _after_stamped(
    data: Bytes, start: int, end: int, stamps: Integers, row: int
) -> tuple[int, int]:
    """Pass a prefix that has a time. Return where the line goes on, and its stream."""
    stamp, is_versioned = _after_priority(data, start, end)
    is_iso = stamp + 20 < end and data[stamp + 4] == DASH
    if not is_iso and not (stamp + 15 < end and data[stamp + 3] == SPACE):
        return start, _NO_STREAM
    stamp_end = read_time(data, stamp, end, 0)[1]
    if stamp_end in (stamp, end) or data[stamp_end] != SPACE:
        return start, _NO_STREAM
    at, stream = stamp_end + 1, _NO_STREAM
    is_output = starts_with(data, at, end, _STDOUT)
    has_stream = is_output or starts_with(data, at, end, _STDERR)
    if has_stream and find(data, at + 7, end, SPACE) == at + 8:
        stream = (_OUTPUT if is_output else _ERRORS) + (data[at + 7] == _UPPER_P)
        at += len(_STDOUT) + 2
    elif is_versioned:
        at = _after_rfc_5424(data, at, end)
    elif _after_tag(data, at, end) > at:
        at = _after_tag(data, at, end)
    elif not is_iso or _run_end(data, stamp + 20, end, IS_DIGIT) < stamp + 27:
        return start, _NO_STREAM  # Only Docker's nanoseconds tell its stamp from a log's own.
    stamps[0, row], stamps[1, row] = stamp, stamp_end
    return min(at, end), stream


@inline
def _after_priority(data: Bytes, start: int, end: int) -> tuple[int, bool]:
    """Pass syslog's `<134>`, or `87 <134>1 ` with a length and a version."""
    at = _run_end(data, start, end, IS_DIGIT)
    at += start < at < end and data[at] == SPACE
    if at == end or data[at] != _LESS:
        return start, False
    at = _run_end(data, at + 1, end, IS_DIGIT)
    if at + 3 > end or data[at] != _GREATER:
        return start, False
    return (at + 3, True) if data[at + 2] == SPACE else (at + 1, False)


@inline
def _after_rfc_5424(data: Bytes, at: int, end: int) -> int:
    """Pass the host, program, process, message id and structured data, which Heroku leaves out."""
    for _ in range(4):
        at = find(data, at, end, SPACE) + 1
    if at + 1 < end and data[at] == DASH and data[at + 1] == SPACE:
        return at + 2
    if at + 1 < end and data[at] == OPEN_BRACKET and IS_LETTER[data[at + 1]]:
        while at + 1 < end and (data[at] != CLOSE_BRACKET or data[at + 1] != SPACE):
            at += 1
        return at + 2
    return at


@inline
def _after_tag(data: Bytes, start: int, end: int) -> int:
    """Pass `web-1 nginx: ` or `nginx[77]: `."""
    host_end = _run_end(data, start, end, _IN_TAG)
    has_host = host_end < end and data[host_end] == SPACE
    stop = _run_end(data, host_end + 1, end, _IN_TAG) if has_host else host_end
    if stop == start or stop + 1 >= end or data[stop] != COLON:
        return start
    # Without a process id, `192.0.2.1 request: ` or `client: ` is more likely the log's own.
    is_plain = has_host and _run_end(data, start, end, _IN_NAME) == host_end
    is_syslog_time = data[start - 4] == COLON and data[start - 13] == SPACE
    if data[stop + 1] != SPACE:
        return stop + 1 if is_syslog_time and has_host and IS_LETTER[data[stop - 1]] else start
    return stop + 2 if data[stop - 1] == CLOSE_BRACKET or is_plain or is_syslog_time else start


@inline
def _json_start(data: Bytes, start: int, end: int, stamps: Integers, row: int) -> int:
    """Pass a logger's time and level before a JSON record, but nothing that a client sent."""
    for at in range(start + 1, min(end - 1, start + _MAX_PREFIX_BYTES)):
        if data[at] == OPEN_OBJECT and data[at + 1] == QUOTE and data[at - 1] in (SPACE, TAB):
            stamp_end = read_time(data, start, at, 0)[1]
            if stamp_end > start:
                stamps[0, row], stamps[1, row] = start, stamp_end
            return at
        is_in_word = IS_WORD[data[at - 1]] or data[at - 1] == DOT
        if data[at] == QUOTE or (data[at] == SLASH and not is_in_word):
            break
    return start


@inline
def _run_end(data: Bytes, at: int, end: int, members: Flags) -> int:
    while at < end and members[data[np.uint64(at)]]:
        at += 1
    return at


def claim_bare_urls(lines: Lines, chosen: Flags) -> None:
    """Take those of the chosen lines that are nothing but a URL."""
    _claim_bare_urls(lines.data, lines.bounds, chosen, lines.fields[Field.URL], lines.fit)


@lean_kernel
def _claim_bare_urls(data: Bytes, bounds: Spans, chosen: Flags, urls: Spans, fits: Bytes) -> None:
    for row in range(len(chosen)):
        start, end = bounds[0, row], bounds[1, row]
        if not chosen[row] or start == end:
            continue
        if data[start] == SLASH:
            # `/docker-entrypoint.sh: Configuration complete` is a program that names itself.
            stop = find_either(data, start, end, SPACE, QUESTION)
            is_name = stop == start + 1 or data[stop - 1] == COLON
            is_url = stop == end or data[stop] == QUESTION or not is_name
        else:
            is_url = starts_with(data, start, end, _HTTP) or starts_with(data, start, end, _HTTPS)
        if is_url:
            urls[0, row], urls[1, row], fits[row] = start, end, Fit.WHOLE.value
