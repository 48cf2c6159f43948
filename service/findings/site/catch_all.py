"""Telling the page that a host gives for any path from the file that was asked for.

A file that merely has the size of some page is a leak, so it takes evidence.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.distinct import Distinct
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.site.baseline import (
    NO_SIZE,
    Baseline,
    path_keys,
    response_bytes,
    size_classes,
)

_TYPES_AT_ONE_SIZE = 3  # real files differ in size, so this many types at one size are one page
_COMMON_PATHS, _COMMON_SHARE = 3, 0.2  # of a host's paths, at one size
_COMMON_PATHS_IF_IT_REFUSES = 20
_STEADY_HOME_SIZES = 3  # a home page that has had more is near too many sizes to tell anything


def are_catch_all(served: pa.RecordBatch, hosts: Ids, file_types: Ids, baseline: Baseline) -> Mask:
    """Judge requests that were answered 2xx. `file_types` is 0 where no sensitive file is named."""
    sizes, refuses = size_classes(served), baseline.refuses_unknown_paths(hosts)
    files = np.flatnonzero((file_types != 0) & (sizes != NO_SIZE))

    def types_at(size: Integers) -> Integers:
        types = np.zeros(len(hosts), np.int64)
        if len(files):
            alike = Groups(combine(hosts[files], size[files]))
            counts = alike.count_distinct(file_types[files], np.ones(len(files), np.bool_))
            types[files] = counts[alike.of_row]
        return types

    # The page may repeat the URL once or twice, which moves its size, perhaps into the next class.
    exact, lengths = response_bytes(served), np.asarray(pc.binary_length(served["url"]))
    exactly = np.max([types_at(exact - times * lengths) for times in range(3)], axis=0)
    roughly = np.maximum(types_at(sizes // 2), types_at((sizes + 1) // 2))

    homes = path_keys(hosts, Distinct(pa.repeat(b"/", len(hosts))))
    is_steady = baseline.size_counts(homes) <= _STEADY_HOME_SIZES
    like_home = (baseline.distances(homes, sizes) <= 1) & (is_steady | (roughly > 1))
    alike, paths = baseline.paths_at_size(homes, sizes)
    fewest = np.where(refuses, _COMMON_PATHS_IF_IT_REFUSES, _COMMON_PATHS)
    common = alike >= np.maximum(fewest, _COMMON_SHARE * paths)
    # A host that refuses unknown paths can still have a catch-all page in one folder.
    certain = common | (exactly >= _TYPES_AT_ONE_SIZE)
    return np.asarray(certain | ~refuses & (like_home | (roughly >= _TYPES_AT_ONE_SIZE)))
