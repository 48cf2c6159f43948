"""Which clients lie in a network, and the networks that hold proxies more often than visitors."""

from collections.abc import Sequence
from functools import reduce
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.errors import UserError

Network: TypeAlias = IPv4Network | IPv6Network

_PRIVATE = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::1 fc00::/7"
# Its edge servers are too many for any one of them to stand out by its traffic.
_CLOUDFLARE = """
    103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 108.162.192.0/18
    131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 188.114.96.0/20
    190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 2400:cb00::/32 2405:8100::/32 2405:b500::/32
    2606:4700::/32 2803:f800::/32 2a06:98c0::/29 2c0f:f248::/32
"""

PRIVATE_NETWORKS = tuple(map(ip_network, _PRIVATE.split()))
CLOUDFLARE_NETWORKS = tuple(map(ip_network, _CLOUDFLARE.split()))


def is_client(clients: pa.Array, wanted: str) -> pa.BooleanArray:
    """Tell which clients are `wanted`: a subnet, an address in any spelling, or a host name."""
    try:
        network = ip_network(wanted.strip(), strict=False)
    except ValueError:
        if "/" in wanted:
            raise UserError(f"client: {wanted!r} is not a subnet, such as 192.0.2.0/24") from None
        return pc.equal(clients, wanted).fill_null(False)
    return in_networks(clients, [network])


def in_networks(clients: pa.Array, networks: Sequence[Network]) -> pa.BooleanArray:
    # Parsing is slow, so only the addresses that begin in the right way are parsed.
    lowered, starts = pc.ascii_lower(clients), {"::", "0", *map(_start_of, networks)}
    near = clients.filter(reduce(pc.or_, (pc.starts_with(lowered, start) for start in starts)))
    inside = [one for one in near.unique().to_pylist() if _is_in(one, networks)]
    return pc.is_in(clients, pa.array(inside, pa.string()))


def _start_of(network: Network) -> str:
    """Return how its addresses begin, unless they are spelled with zeros in front."""
    if network.version == 4:
        octets = str(network.network_address).split(".")[: network.prefixlen // 8]
        return ".".join([*octets, ""][:4])
    return str(network.network_address).partition(":")[0] if network.prefixlen >= 16 else ""


def _is_in(client: str, networks: Sequence[Network]) -> bool:
    try:
        address = ip_address(client)
    except ValueError:
        return False
    unmapped = getattr(address, "ipv4_mapped", None) or address
    return any(address in network or unmapped in network for network in networks)
