"""For each condition, an index from a request's value to the rules that the value satisfies.

A set of rules is an integer with one bit for each. A look-up takes a few dictionary reads for each
part of the value, however many rules there are. That is why patterns are no regular expressions.
"""

import socket
from collections import defaultdict
from collections.abc import Mapping
from ipaddress import ip_network
from typing import Generic, TypeAlias, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.findings.site.paths import decoded_paths

Bits: TypeAlias = int
Wanted: TypeAlias = Mapping[Bits, str]  # the condition of each rule that has one
Text = TypeVar("Text", str, bytes)

MAX_SEGMENTS = 16
_IPV4_IN_IPV6 = 0xFFFF << 32
_OCTETS = pa.array(map(str, range(256)))


def check_pattern(pattern: str) -> str:
    segments = pattern.split("/")
    if segments[0] and not (pattern.startswith("*") and len(segments) == 1):
        raise ValueError("must begin with /, or be a file's ending such as *.php")
    if "?" in pattern or "#" in pattern:
        raise ValueError("is a path alone: name the query's part as the parameter")
    if any(segment.count("*") > 1 for segment in segments):
        raise ValueError("may have one * between two slashes; a final * matches all that follows")
    if len(segments) > MAX_SEGMENTS + 1:
        raise ValueError(f"may have {MAX_SEGMENTS} segments at the most")
    return pattern


def host_name(host: str) -> str:
    """Return a host without its port or final dot, in lower case."""
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdecimal() else host.lower()).removesuffix(".")


class _Affixes(Generic[Text]):
    """Texts to be found at the start, or at the end, of another."""

    def __init__(self) -> None:
        self._bits: dict[Text, Bits] = {}
        self._lengths: list[int] = []

    def add(self, affix: Text, rule: Bits) -> None:
        self._bits[affix] = self._bits.get(affix, 0) | rule
        self._lengths = sorted({*self._lengths, len(affix)})

    def starting(self, text: Text) -> Bits:
        found = 0
        for length in self._lengths:
            if length > len(text):
                break
            found |= self._bits.get(text[:length], 0)
        return found


class Names:
    """Parameters and kinds, which match whole, decoded and in any case."""

    def __init__(self, wanted: Wanted) -> None:
        self._bits: dict[str, Bits] = defaultdict(int)
        for rule, name in wanted.items():
            self._bits[unquote(name).lower()] |= rule

    def __call__(self, name: str) -> Bits:
        return self._bits.get(unquote(name).lower(), 0)


class Hosts:
    def __init__(self, wanted: Wanted) -> None:
        self._endings = _Affixes[str]()
        for rule, host in wanted.items():
            self._endings.add((host[1:] if host[0] == "*" else f"/{host}")[::-1], rule)

    def __call__(self, host: str) -> Bits:
        # The slash marks where the name begins, so a host that holds one is no name.
        return 0 if "/" in host else self._endings.starting(f"/{host_name(host)}"[::-1])


class Clients:
    def __init__(self, wanted: Wanted) -> None:
        self._by_size: dict[int, dict[int, Bits]] = defaultdict(lambda: defaultdict(int))
        self._blocks = np.zeros(2**16, np.bool_)  # the IPv4 /16 networks that any rule touches
        for rule, client in wanted.items():
            network = ip_network(client)
            free = network.max_prefixlen - network.prefixlen
            self._by_size[free][_number(str(network.network_address)) >> free] |= rule
            first, last = ((_number(str(network[end])) - _IPV4_IN_IPV6) >> 16 for end in (0, -1))
            self._blocks[max(first, 0) : min(max(last + 1, 0), 2**16)] = True

    def narrowed(self, clients: pa.Array) -> pa.Array:
        """Make null the clients that surely match nothing: a busy site has too many to look up."""
        parts = pc.split_pattern(clients.fill_null(""), ".", max_splits=2)
        is_ipv6 = np.asarray(pc.match_substring(clients, ":").fill_null(False))
        rows = np.flatnonzero(np.asarray(pc.list_value_length(parts)) == 3)
        starts = np.asarray(parts.offsets)[rows]
        high, low = (
            np.asarray(pc.index_in(parts.values.take(starts + at), _OCTETS).fill_null(0))
            for at in (0, 1)
        )
        possible = is_ipv6.copy()
        possible[rows] |= self._blocks[high * 256 + low]
        return pc.if_else(possible, clients, None)

    def __call__(self, client: str) -> Bits:
        try:
            address, found = _number(client), 0
        except (OSError, ValueError):  # some logs have host names
            return 0
        for free, networks in self._by_size.items():
            found |= networks.get(address >> free, 0)
        return found


def _number(address: str) -> int:
    if ":" in address:
        return int.from_bytes(socket.inet_pton(socket.AF_INET6, address))
    return int.from_bytes(socket.inet_pton(socket.AF_INET, address)) | _IPV4_IN_IPV6


class _Segments:
    """What the patterns ask of one segment of a path."""

    def __init__(self) -> None:
        self._whole: dict[bytes, Bits] = defaultdict(int)
        self._heads, self._tails = _Affixes[bytes](), _Affixes[bytes]()
        self._by_length: dict[int, Bits] = defaultdict(int)  # of a head and tail together

    def add(self, pattern: bytes, rule: Bits) -> None:
        head, star, tail = pattern.partition(b"*")
        if star:
            self._heads.add(head, rule)
            self._tails.add(tail[::-1], rule)
            if head and tail:
                self._by_length[len(head) + len(tail)] |= rule
        else:
            self._whole[pattern] |= rule

    def matching(self, segment: bytes) -> Bits:
        if found := self._heads.starting(segment):
            found &= self._tails.starting(segment[::-1])
            # A head and a tail that overlap both fit, but not together.
            for length in range(len(segment) + 1, min(2 * len(segment), self._longest()) + 1):
                found &= ~self._by_length.get(length, 0)
        return found | self._whole.get(segment, 0)

    def _longest(self) -> int:
        return max(self._by_length, default=0)


class Paths:
    """Takes paths as `decoded_paths` gives them."""

    def __init__(self, wanted: Wanted) -> None:
        self._at = [_Segments() for _ in range(MAX_SEGMENTS)]
        self._file = _Segments()
        self._ending_at = [0] * MAX_SEGMENTS  # the rules whose last segment this is
        self._open_ended = self._starred = 0
        paths = decoded_paths(pa.array(wanted.values(), pa.binary())).to_pylist()
        for (rule, pattern), path in zip(wanted.items(), paths, strict=True):
            self._starred |= rule * (b"*" in path)
            segments = path[1:].split(b"/", MAX_SEGMENTS - 1)
            if pattern.startswith("*"):
                self._file.add(path[1:], rule)
                continue
            for at, segment in zip(self._at, segments, strict=False):
                at.add(segment, rule)
            self._ending_at[len(segments) - 1] |= rule
            self._open_ended |= rule * path.endswith(b"*")

    def __call__(self, path: bytes) -> Bits:
        segments = path[1:].split(b"/", MAX_SEGMENTS)
        found, alive = self._file.matching(path.rpartition(b"/")[2]), -1
        for depth, segment in enumerate(segments[:MAX_SEGMENTS]):
            if not (alive := alive & self._at[depth].matching(segment)):
                break
            ended = alive & self._ending_at[depth]
            found |= ended if depth + 1 == len(segments) else ended & self._open_ended
        # `/public/../admin` is not below `/public/`.
        return found & ~self._starred if found and b".." in path else found
