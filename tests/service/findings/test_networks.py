from ipaddress import IPv6Address, ip_network

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from urlsift.service.findings.networks import in_networks


@given(st.ip_addresses(), st.integers(0, 128), st.ip_addresses())
def test_an_address_is_found_in_its_network_however_it_is_spelled(address, bits, other):
    network = ip_network((address, min(bits, address.max_prefixlen)), strict=False)
    as_six = address if address.version == 6 else IPv6Address(f"::ffff:{address}")
    spellings = [str(address), str(as_six).upper(), as_six.exploded]
    clients = pa.array([*spellings, str(other), "crawler.example.com", None])
    inside = other in network or (getattr(other, "ipv4_mapped", None) or other) in network
    assert in_networks(clients, [network]).to_pylist() == [True, True, True, inside, False, False]
