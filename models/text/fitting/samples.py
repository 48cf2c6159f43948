"""Bounded samples of traffic that can be taken in pieces and merged.

Each item has a hash for its *rank*, and a sample keeps the lowest ranks. An item that is in the
final sample was in every piece's sample too, so its counts are complete.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_outline, mix
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import END, PART, PATH, START, Fields
from urlsift.featurizer.secrets import MASK

# Fields are sampled in bands of the starter model's margin, so that the few hard ones are kept
# beside millions of easy ones, and a flood of attacks can fill only the top band.
BAND_EDGES = np.array([-6.0, -3.0, 0.0, 3.0])
_FIELDS_PER_BAND = np.array([10_000, 10_000, 10_000, 5_000, 3_000])
MOST_FIELDS = int(_FIELDS_PER_BAND.sum())
DOUBTFUL, UNMISTAKABLE = 2, 4  # the band just under the threshold, and the top one

FIELD_SAMPLE = pa.schema(
    [
        ("rank", pa.uint64()),
        ("text", pa.binary()),
        ("part", pa.int64()),
        ("band", pa.int64()),
        # One of 64 bits for each client that was served the field, so 0 if it was always refused.
        ("clients", pa.uint64()),
    ]
)
URL_SAMPLE = pa.schema([("rank", pa.uint64()), ("url", pa.binary())])


def thin_fields(sample: pa.Table) -> pa.Table:
    """Merge the rows of each field, and keep the lowest ranks of each band."""
    ranks, bands = sample["rank"].to_numpy(), sample["band"].to_numpy()
    order = np.argsort(ranks, kind="stable")
    firsts = _firsts(ranks[order])
    clients = np.bitwise_or.reduceat(sample["clients"].to_numpy()[order], firsts)
    rows = order[firsts]
    kept = np.zeros(len(rows), np.bool_)
    for band, size in enumerate(_FIELDS_PER_BAND):
        kept[np.flatnonzero(bands[rows] == band)[:size]] = True
    merged = sample.drop_columns("clients").take(rows[kept])
    return merged.append_column("clients", pa.array(clients[kept]))


def thin_urls(sample: pa.Table, most_urls: int, most_bytes: int) -> pa.Table:
    """Keep one URL of each rank, lowest first, up to both limits."""
    ranks = sample["rank"].to_numpy()
    order = np.argsort(ranks, kind="stable")
    rows = order[_firsts(ranks[order])][:most_urls]
    sizes = pc.binary_length(sample["url"]).to_numpy()[rows]
    return sample.take(rows[np.cumsum(sizes) <= most_bytes])


def field_ranks(fields: FieldSet) -> Hashes:
    """Return a hash of each field, in which numbers are folded."""
    return _field_ranks(fields.data, fields.table)


def holds_mask(texts: pa.BinaryArray) -> NDArray[np.bool_]:
    """Tell which texts have had a secret masked."""
    return np.asarray(pc.match_substring(texts, MASK))


def _firsts(ordered: Hashes) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(ordered, prepend=~ordered[:1]))


@kernel
def _field_ranks(data: Bytes, fields: Fields) -> Hashes:
    ranks = np.empty(len(fields), np.uint64)
    for field in range(len(fields)):
        outline = hash_outline(HASH_SEED, data, fields[field, START], fields[field, END])
        ranks[field] = mix(outline, fields[field, PART] == PATH)
    return ranks
