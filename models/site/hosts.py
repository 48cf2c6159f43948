"""Telling a site's hosts apart."""

import re

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids, text_ids

NO_HOST = np.uint64(0)

_PORT = re.compile(rb"\.?(:\d*)?$")


def host_name(host: bytes | None) -> bytes:
    """Return a host in lower case and without its port, which only some logs give."""
    return _PORT.sub(b"", (host or b"").lower(), count=1)


def host_ids(hosts: pa.BinaryArray) -> Ids:
    """Return an id for each host, and `NO_HOST` for a null."""
    if hosts.null_count == len(hosts):
        return np.zeros(len(hosts), np.uint64)
    encoded = hosts.dictionary_encode(null_encoding="encode")
    names = [host_name(host) for host in encoded.dictionary.to_pylist()]
    ids = text_ids(names) * np.array([bool(name) for name in names])
    return np.asarray(ids[encoded.indices.to_numpy()])
