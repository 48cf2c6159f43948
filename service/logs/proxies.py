"""Who the client is, when a request came through proxies."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from urlsift.service.core.errors import UserError


class TrustedProxies:
    """The addresses whose `X-Forwarded-For` is believed."""

    def __init__(self, networks: Iterable[str | IPv4Network | IPv6Network] = ()) -> None:
        try:
            self._networks = [ip_network(network, strict=False) for network in networks]
        except ValueError as error:
            raise UserError(f"trusted proxy {error}") from error

    def __bool__(self) -> bool:
        return bool(self._networks)

    def client(self, peer: str, forwarded_for: str) -> str:
        """Walk back from `peer` through the header, as far as trusted proxies vouch for it."""
        address = _parse_address(peer)
        client = str(address) if address else peer
        # Only a process on the same machine can connect through a Unix socket.
        is_trusted = self._trusts(address) or (bool(self) and peer.rstrip(":") == "unix")
        for hop in reversed(forwarded_for.split(",")):
            if not is_trusted or (address := _parse_address(hop)) is None:
                break
            client, is_trusted = str(address), self._trusts(address)
        return client

    def _trusts(self, address: IPv4Address | IPv6Address | None) -> bool:
        return address is not None and any(address in network for network in self._networks)


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address
