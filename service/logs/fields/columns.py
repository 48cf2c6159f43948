"""From the spans that a matcher found to Arrow columns, the same way for every format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.logs.fields import request_lines, times, values
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.text.lines import Field, Flags, Lines, Spans

MAX_NAME_BYTES = 255  # For a method, host or address.


def find_urls(lines: Lines) -> Flags:
    """Take the request lines apart, and return which lines have a URL."""
    fields = lines.fields
    for field in (Field.URL, Field.PATH):
        values.clear_dashes(lines.data, fields[field])
    request_lines.split_request_lines(
        lines.data, fields[Field.REQUEST], fields[Field.METHOD], fields[Field.URL]
    )
    request_lines.split_origins(
        lines.data, lines.adds_origin, fields[Field.URL], fields[Field.HOST]
    )
    return (lines.has(Field.URL) | lines.has(Field.PATH)) & ~lines.ignored


def request_columns(lines: Lines, proxies: TrustedProxies) -> pa.RecordBatch:
    """Return a row for every line, after `find_urls`."""
    for field in (Field.HOST, Field.CLIENT):
        request_lines.narrow_to_address(lines.data, lines.fields[field])
    status = values.numbers(lines.data, lines.fields[Field.STATUS])
    size = values.numbers(lines.data, lines.fields[Field.BYTES])
    time = times.times(lines.data, lines.fields[Field.DATE], lines.fields[Field.TIME])
    columns = {
        "url": _urls(lines),
        "method": _names(lines, Field.METHOD),
        "host": _names(lines, Field.HOST),
        "client": _clients(lines, proxies),
        "time": _integers(time, time != times.UNKNOWN, pa.timestamp("ms", "UTC")),
        "status": _integers(status.astype(np.int16), (status >= 100) & (status < 1000), pa.int16()),
        "bytes": _integers(size, size != values.MISSING, pa.int64()),
        "user_agent": text_column(lines, Field.USER_AGENT),
        "referer": text_column(lines, Field.REFERER),
    }
    return pa.RecordBatch.from_pydict(columns, REQUEST_SCHEMA)


def text_column(lines: Lines, field: Field) -> pa.BinaryArray:
    """Return a field's bytes, with null where the log has `-` or nothing."""
    values.clear_dashes(lines.data, lines.fields[field])
    return _unescaped(lines, lines.fields[field], pa.binary())


def whole_line_column(lines: Lines) -> pa.BinaryArray:
    """Return the lines themselves."""
    return _unescaped(lines, lines.bounds, pa.binary())


def garbled_numbers(lines: Lines, field: Field, read: pa.Array) -> Flags:
    """Return which lines hold something for `field` that could not be `read` as its number."""
    values.clear_dashes(lines.data, lines.fields[field])
    garbled: Flags = lines.has(field) & np.asarray(read.is_null())
    if garbled.any():
        # Proxies log these for a request that got no answer.
        means_none = pc.match_substring_regex(text_column(lines, field), "^(-1?|0+)$")
        garbled &= ~np.asarray(means_none.fill_null(True))
    return garbled


def _unescaped(lines: Lines, spans: Spans, kind: pa.DataType) -> pa.Array:
    offsets, data = values.unescape(lines.data, spans, lines.escaping)
    if kind == pa.string():
        values.make_printable(data)
    present = _bitmap(offsets[1:] > offsets[:-1])
    buffers = [present, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(lines), buffers)


def _integers(numbers: Integers, present: Flags, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(numbers), [_bitmap(present), pa.py_buffer(numbers)])


def _bitmap(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _names(lines: Lines, field: Field) -> pa.StringArray:
    spans = lines.fields[field]
    values.clear_dashes(lines.data, spans)
    np.minimum(spans[1], spans[0] + MAX_NAME_BYTES, out=spans[1])
    return _unescaped(lines, spans, pa.string())


def _urls(lines: Lines) -> pa.BinaryArray:
    urls = text_column(lines, Field.URL)
    if not lines.has(Field.PATH).any() and not lines.has(Field.QUERY).any():
        return urls
    # What one log calls the URL or the path has the query in it, and in another it has not.
    urls = pc.coalesce(urls, text_column(lines, Field.PATH))
    queries = pc.replace_substring_regex(
        text_column(lines, Field.QUERY), r"^\?", "", max_replacements=1
    )
    joined = pc.binary_join_element_wise(urls, queries, b"?")
    return pc.if_else(pc.match_substring(urls, "?"), urls, pc.coalesce(joined, urls))


def _clients(lines: Lines, proxies: TrustedProxies) -> pa.StringArray:
    peers = _names(lines, Field.CLIENT)
    if not proxies:
        return peers
    # The end of a long header is the part that proxies wrote.
    spans = lines.fields[Field.FORWARDED_FOR]
    np.maximum(spans[0], spans[1] - MAX_NAME_BYTES, out=spans[0])
    routes = pc.binary_join_element_wise(peers, _names(lines, Field.FORWARDED_FOR), "\n")
    distinct = routes.dictionary_encode()
    clients = [proxies.client(*route.split("\n")) for route in distinct.dictionary.to_pylist()]
    return pc.coalesce(pa.array(clients, pa.string()).take(distinct.indices), peers)
