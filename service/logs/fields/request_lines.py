"""Request lines and addresses, narrowed to the part that is wanted."""

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    COLON,
    DOT,
    IS_WORD,
    QUESTION,
    QUOTE,
    SLASH,
    SPACE,
    constant,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.service.logs.text.lines import (
    CLOSE_BRACKET,
    COMMA,
    DASH,
    OPEN_BRACKET,
    UNDERSCORE,
    Flags,
    Spans,
    find,
)

_MAX_METHOD_BYTES = 32
_MAX_PROTOCOL_BYTES = len(" HTTP/1.1\\r\\n")
_PORT_BYTES = len(":50123")  # Longer than any group of an IPv6 address.
_PROTOCOL = tuple(b" http/")
_MAPPED = constant(b"::ffff:")  # How an IPv6 socket shows an IPv4 client.
_UPPER_A, _UPPER_Z, _AT = b"AZ@"


@lean_kernel
def split_request_lines(data: Bytes, requests: Spans, methods: Spans, urls: Spans) -> None:
    """Fill in the method and URL of lines that have only `GET /a b HTTP/1.1`, or a part of it.

    A URL that the line has already is kept, unless it lacks the query that the request has.
    """
    for row in range(requests.shape[1]):
        start, end = requests[0, row], requests[1, row]
        if start == end:
            continue
        url = urls[0, row], urls[1, row]
        is_kept = url[1] > url[0] and (_has_query(data, *url) or not _has_query(data, start, end))
        stop = _protocol_start(data, start, end)
        if data[start] == SLASH:
            urls[0, row], urls[1, row] = url if is_kept else (start, stop)
            continue
        at, is_method = start, data[start] != DASH
        while at < stop and data[at] != SPACE:
            is_method &= _UPPER_A <= data[at] <= _UPPER_Z or data[at] in (DASH, UNDERSCORE)
            at += 1
        method_end = at
        while at < stop and data[at] == SPACE:
            at += 1
        # Bytes of another protocol may hold a space too, so one more sign of HTTP is needed.
        if at < stop and (is_method or stop < end or data[at] == SLASH):
            urls[0, row], urls[1, row] = url if is_kept else (at, stop)
            methods[0, row], methods[1, row] = start, min(method_end, start + _MAX_METHOD_BYTES)


@inline
def _has_query(data: Bytes, at: int, end: int) -> bool:
    return find(data, at, end, QUESTION) < end


@inline
def _protocol_start(data: Bytes, start: int, end: int) -> int:
    for at in range(end - len(_PROTOCOL), max(start, end - _MAX_PROTOCOL_BYTES - 1), -1):
        length = 0
        while length < len(_PROTOCOL) and data[at + length] | 32 == _PROTOCOL[length]:
            length += 1
        if length == len(_PROTOCOL):
            return at
    return end


@lean_kernel
def split_origins(data: Bytes, adds_origin: Flags, urls: Spans, hosts: Spans) -> None:
    """Move `[https://]example.com:443` from the URL to the host, where the log has added it."""
    for row in range(len(adds_origin)):
        if not adds_origin[row]:
            continue
        host, end = urls[0, row], urls[1, row]
        at = find(data, host, end, SLASH)
        if at in (host, end):
            continue
        if data[at - 1] == COLON and at + 1 < end and data[at + 1] == SLASH:
            host = at = at + 2
        elif not _is_host(data, host, at):
            continue
        while at < end and data[at] not in (SLASH, QUESTION):
            at += 1
        hosts[0, row], hosts[1, row] = host, at
        if at < end:
            urls[0, row] = at


@inline
def _is_host(data: Bytes, start: int, end: int) -> bool:
    for at in range(start, end):
        if not IS_WORD[data[at]] and data[at] not in (DOT, DASH, COLON):
            return False
    return start < find(data, start, end, DOT) < end


@lean_kernel
def narrow_to_address(data: Bytes, spans: Spans) -> None:
    """Drop ports, brackets and `user:password@`. Of a list keep the last: others may be forged."""
    for row in range(spans.shape[1]):
        first, end = spans[0, row], spans[1, row]
        while end > first and data[end - 1] in (SPACE, QUOTE):
            end -= 1
        start, colons, last_colon = end, 0, end
        while start > first and COMMA < data[np.uint64(start - 1)] != _AT:
            start -= 1
            if data[np.uint64(start)] == COLON:
                last_colon = start if colons == 0 else last_colon
                colons += 1
        if start < end and data[start] == OPEN_BRACKET:
            start += 1
            end = end - 1 if data[end - 1] == CLOSE_BRACKET else last_colon - 1
        elif colons == 1 or (colons > 1 and end - last_colon == _PORT_BYTES):
            end = last_colon
        if colons > 2 and starts_with(data, start, end, _MAPPED):
            start, end = _mapped_address(data, start, end)
        spans[0, row], spans[1, row] = start, max(start, end)


@inline
def _mapped_address(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Narrow `::ffff:192.0.2.1:80` to `192.0.2.1`."""
    at, has_dot = start + len(_MAPPED), False
    while at < end and data[at] != COLON:
        has_dot |= data[at] == DOT
        at += 1
    return (start + len(_MAPPED), at) if has_dot else (start, end)
