"""What the server did with a request, as far as its status and size tell.

No outcome says that an attack succeeded. They say where to look first.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Mask, combine, text_ids
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.sightings import Sightings
from urlsift.service.findings.site.baseline import FAR, NO_SIZE, Baseline


class Outcome(IntEnum):
    """Worst first."""

    SENSITIVE_FILE_SERVED = 0
    POSSIBLE_BREACH = 1  # only of a behaviour
    SERVER_ERROR = 2
    UNUSUAL_RESPONSE = 3
    UNKNOWN = 4
    USUAL_PAGE = 5
    REFUSED = 6


OUTCOMES = tuple(outcome.name.lower().replace("_", " ") for outcome in Outcome)
NOTABLE_OUTCOMES = OUTCOMES[: Outcome.UNKNOWN]

USUAL_SIZE_CLASSES = 5  # each is 1% wide; a page that repeats its query still counts as usual
# Real files differ in size, so this many types of file at one size are one catch-all page.
_TYPES_AT_ONE_SIZE = 3
# A host that seems to serve this many types, and refuses fewer, answers 200 to anything.
_IMPLAUSIBLY_MANY_TYPES = 8
# A method or version that is not supported, and the answer of rate limiters.
_REFUSALS_AMONG_5XX = (501, 503, 505)


def judge(sightings: Sightings, baseline: Baseline) -> NDArray[np.int8]:
    """Return each sighting's `Outcome`."""
    statuses, sizes = sightings.table["status"].fill_null(-1).to_numpy(), sightings["size"]
    served, sensitive = statuses // 100 == 2, sightings["file_type"] != 0
    distances = np.where(statuses == 206, FAR, baseline.distances(sightings["path_key"], sizes))
    catch_all = served.copy()
    if served.any():
        catch_all &= baseline.is_catch_all(sightings.table["host"], sizes)
    catch_all |= _share_a_size(sightings, served & sensitive)

    is_head = np.asarray(pc.equal(sightings.table["method"], "HEAD").fill_null(False))
    # A log that gives sizes writes "-" for an empty body.
    empty = np.asarray(pc.equal(sightings.table["bytes"], 0).fill_null(baseline.has_sizes()))
    leaked = served & sensitive & ~(is_head | empty | (statuses == 204) | catch_all)
    leaked &= ~_answers_anything(sightings, leaked, sensitive & (statuses // 100 == 4))
    # Checking on a file that is being served, with HEAD or for a 304, belongs to the same leak.
    checked = (statuses == 304) | (served & is_head)
    leaked |= checked & np.isin(sightings["fingerprint"], sightings["fingerprint"][leaked])

    rules = {
        Outcome.SENSITIVE_FILE_SERVED: leaked,
        Outcome.REFUSED: is_refusal(sightings.table["status"]),
        Outcome.SERVER_ERROR: statuses // 100 == 5,
        Outcome.USUAL_PAGE: catch_all
        | ~sensitive & ((statuses == 304) | (distances <= USUAL_SIZE_CLASSES)),
        Outcome.UNUSUAL_RESPONSE: ~sensitive & (distances < FAR),
    }
    return np.select(list(rules.values()), list(rules), Outcome.UNKNOWN).astype(np.int8)


def is_refusal(statuses: pa.Array) -> Mask:
    """Tell the requests that were turned away, redirected or never answered."""
    codes = statuses.fill_null(200).to_numpy()
    handled = np.isin(codes // 100, (2, 5)) | (codes == 304)
    return np.asarray(~handled | np.isin(codes, _REFUSALS_AMONG_5XX))


def _share_a_size(sightings: Sightings, served: Mask) -> Mask:
    shared = np.zeros(len(sightings), np.bool_)
    rows = np.flatnonzero(served & (sightings["size"] != NO_SIZE))
    if len(rows) < _TYPES_AT_ONE_SIZE:
        return shared
    hosts, sizes = text_ids(sightings.table["host"].take(rows)), sightings["size"][rows]
    # A catch-all page may repeat the path, so its sizes can straddle two classes.
    for shift in (0, 1):
        alike = Groups(combine(hosts, (sizes + shift) // 2))
        types = alike.count_distinct(sightings["file_type"][rows], served[rows])
        shared[rows] |= (types >= _TYPES_AT_ONE_SIZE)[alike.of_row]
    return shared


def _answers_anything(sightings: Sightings, leaked: Mask, refused: Mask) -> Mask:
    if leaked.sum() < _IMPLAUSIBLY_MANY_TYPES:
        return np.zeros_like(leaked)
    hosts = Groups(text_ids(sightings.table["host"]))
    leaks = hosts.count_distinct(sightings["file_type"], leaked)
    refusals = hosts.count_distinct(sightings["file_type"], refused)
    return np.asarray((leaks >= _IMPLAUSIBLY_MANY_TYPES) & (leaks > refusals))[hosts.of_row]
