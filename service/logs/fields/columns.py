"""From the spans that a matcher found to Arrow columns, the same way for every format."""

import time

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
    for urls in (fields[Field.URL], fields[Field.PATH]):
        request_lines.split_origins(lines.data, lines.adds_origin, urls, fields[Field.HOST])
    return (lines.has(Field.URL) | lines.has(Field.PATH)) & ~lines.ignored


def request_columns(lines: Lines, proxies: TrustedProxies) -> pa.RecordBatch:
    """Return a row for every line, after `find_urls`."""
    request_lines.narrow_to_address(lines.data, lines.fields[Field.HOST])
    status = values.numbers(lines.data, lines.fields[Field.STATUS])
    size = values.numbers(lines.data, lines.fields[Field.BYTES])
    columns = {
        "url": _urls(lines),
        "method": _names(lines, Field.METHOD),
        "host": _names(lines, Field.HOST),
        "client": _clients(lines, proxies),
        "time": _times(lines),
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


def _times(lines: Lines) -> pa.TimestampArray:
    dates, clocks, stamps = (lines.fields[f] for f in (Field.DATE, Field.TIME, Field.STAMP))
    now = int(time.time() * 1000)
    found = times.times(lines.data, dates, clocks, now)
    if (needs_stamp := (found == times.UNKNOWN) & lines.has(Field.STAMP)).any():
        found[needs_stamp] = times.times(lines.data, stamps, stamps, now)[needs_stamp]
    return _integers(found, found != times.UNKNOWN, pa.timestamp("ms", "UTC"))


def _urls(lines: Lines) -> pa.BinaryArray:
    """What one log calls the URL or the path has the query in it, and in another it has not."""
    urls = text_column(lines, Field.URL)
    has_url = lines.has(Field.URL)
    if lines.has(Field.PATH).any():
        paths = text_column(lines, Field.PATH)
        urls = _fuller(urls, paths) if has_url.any() else paths
    if not lines.has(Field.QUERY).any():
        return urls
    queries = text_column(lines, Field.QUERY)
    queries = pc.if_else(pc.starts_with(queries, "?"), pc.binary_slice(queries, 1, 2**30), queries)
    has_query = np.asarray(pc.binary_length(queries).fill_null(0)) > 0
    has_mark = np.asarray(pc.match_substring(urls, "?").fill_null(False))
    # A path that has been decoded, as nginx's `$uri` is, may hold a `?` of its own.
    if (is_unclear := has_mark & has_query & ~has_url).any():
        is_decoded = is_unclear & ~_ends_with(urls, queries)
        urls = pc.if_else(is_decoded, pc.replace_substring(urls, "?", "%3F"), urls)
        has_mark = has_mark & ~is_decoded
    return pc.if_else(has_query & ~has_mark, pc.binary_join_element_wise(urls, queries, b"?"), urls)


def _fuller(urls: pa.BinaryArray, paths: pa.BinaryArray) -> pa.BinaryArray:
    """Return the URLs, but the path where that is the URL and a query."""
    is_longer = pc.greater(pc.binary_length(paths), pc.binary_length(urls))
    if is_longer.true_count:
        stems = pc.list_element(pc.split_pattern(paths, "?", max_splits=1), 0)
        urls = pc.if_else(pc.equal(stems, urls).fill_null(False), paths, urls)
    return pc.coalesce(urls, paths)


def _ends_with(urls: pa.BinaryArray, queries: pa.BinaryArray) -> Flags:
    """Return which URLs have just that query."""
    marked = pc.binary_join_element_wise(urls, b"", b"?")  # So that each has a part after one.
    own = pc.list_element(pc.split_pattern(marked, "?", max_splits=1), 1)
    return np.asarray(pc.equal(pc.binary_slice(own, 0, -1), queries).fill_null(False))


def _clients(lines: Lines, proxies: TrustedProxies) -> pa.StringArray:
    clients, forwarded = lines.fields[Field.CLIENT], lines.fields[Field.FORWARDED_FOR]
    values.clear_dashes(lines.data, clients)
    # Where only the header is logged, its last address stands for the peer.
    if (has_no_peer := ~lines.has(Field.CLIENT)).any():
        np.copyto(clients, forwarded, where=has_no_peer)
        np.copyto(forwarded, 0, where=has_no_peer)
    starts = clients[0].copy()
    request_lines.narrow_to_address(lines.data, clients)
    peers = _names(lines, Field.CLIENT)
    if not proxies:
        return peers
    # The end of a long list is the part that proxies wrote.
    lists = [
        _unescaped(lines, np.stack([np.maximum(first, end - MAX_NAME_BYTES), end]), pa.string())
        for first, end in (forwarded, (starts, clients[0]))
    ]
    routes = pc.binary_join_element_wise(peers, *(hops.fill_null("") for hops in lists), "\n")
    distinct = routes.dictionary_encode()
    found = []
    for route in distinct.dictionary.to_pylist():
        peer, header, before_peer = route.split("\n")
        hops = [header, before_peer.rpartition(",")[0]]
        found.append(proxies.client(peer, ",".join(filter(None, hops))))
    return pa.array(found, pa.string()).take(distinct.indices)
