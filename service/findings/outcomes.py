"""What the server did with a request, as far as its status and size tell.

No outcome says that an attack succeeded. They say where to look first.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Mask, text_ids
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.sightings import Sightings
from urlsift.service.findings.site.baseline import FAR, NEVER, Baseline
from urlsift.service.findings.site.catch_all import are_catch_all
from urlsift.service.findings.site.paths import SCRIPT, are_logins, decoded_paths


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
# A host that seems to serve this many types, and refuses hardly anything, answers 200 to all.
_IMPLAUSIBLY_MANY_TYPES = 8
# A method or version that is not supported, and the answer of rate limiters.
_REFUSALS_AMONG_5XX = (501, 503, 505)
_INJECTIONS = pa.array(["sqli", "nosqli"])
_CREDENTIAL = r"(?i)^(?:user(?:_?name)?|login|log|e?mail|pass(?:word|wd)?|pwd|uid)(?:$|\[|%5b)"


def judge(sightings: Sightings, baseline: Baseline) -> NDArray[np.int8]:
    """Return each sighting's `Outcome`."""
    statuses, sizes = sightings.table["status"].fill_null(-1).to_numpy(), sightings["size"]
    served, sensitive = statuses // 100 == 2, sightings["file_type"] != 0
    distances = np.where(statuses == 206, FAR, baseline.distances(sightings["path_key"], sizes))
    hosts, catch_all = text_ids(sightings.table["host"]), served.copy()
    if served.any():
        answered = sightings.table.select(["url", "method", "bytes"]).filter(served)
        catch_all[served] = are_catch_all(
            answered, hosts[served], sightings["file_type"][served], baseline
        )

    is_head = np.asarray(pc.equal(sightings.table["method"], "HEAD").fill_null(False))
    # A log that gives sizes writes "-" for an empty body.
    empty = np.asarray(pc.equal(sightings.table["bytes"], 0).fill_null(baseline.has_sizes()))
    leaked = served & sensitive & ~(is_head | empty | (statuses == 204) | catch_all)
    leaked &= ~_answers_anything(sightings, leaked, sensitive & (statuses // 100 == 4), baseline)
    # Checking on a file that is being served, with HEAD or for a 304, belongs to the same leak.
    checked = (statuses == 304) | (served & is_head)
    leaked |= checked & np.isin(sightings["fingerprint"], sightings["fingerprint"][leaked])

    flagged, published = sightings["malicious"], sightings["published"]
    let_in = _were_let_in(sightings, flagged & np.isin(statuses, (302, 303)), baseline)
    by_new_script = _are_new_scripts(sightings, flagged & served & ~(is_head | empty), baseline)
    rules = {
        Outcome.SENSITIVE_FILE_SERVED: leaked & ~published,
        Outcome.REFUSED: is_refusal(sightings.table["status"]) & ~let_in,
        Outcome.SERVER_ERROR: statuses // 100 == 5,
        Outcome.USUAL_PAGE: catch_all
        | published
        | ~sensitive & ((statuses == 304) | (distances <= USUAL_SIZE_CLASSES)),
        Outcome.UNUSUAL_RESPONSE: let_in | ~sensitive & ((distances < FAR) | by_new_script),
    }
    return np.select(list(rules.values()), list(rules), Outcome.UNKNOWN).astype(np.int8)


def is_refusal(statuses: pa.Array) -> Mask:
    """Tell the requests that were turned away, redirected or never answered."""
    codes = statuses.fill_null(200).to_numpy()
    handled = np.isin(codes // 100, (2, 5)) | (codes == 304)
    return np.asarray(~handled | np.isin(codes, _REFUSALS_AMONG_5XX))


def _were_let_in(sightings: Sightings, redirected: Mask, baseline: Baseline) -> Mask:
    """Tell the injections that were redirected by a login that shows failures a page."""
    if not redirected.any():
        return redirected
    table = sightings.table
    in_credential = matches(pc.struct_field(table["evidence"], "name"), _CREDENTIAL)
    is_login = in_credential | are_logins(table["url"])
    injected = np.asarray(pc.is_in(table["kind"], _INJECTIONS))
    return np.asarray(redirected & is_login & injected & baseline.serves(sightings["path_key"]))


def _are_new_scripts(sightings: Sightings, answered: Mask, baseline: Baseline) -> Mask:
    """Tell the scripts that have answered only attacks, on a host whose usual paths are known."""
    new = answered.copy()
    if new.any():
        keys = sightings["path_key"][answered]
        unknown = ~baseline.serves(keys) & baseline.has_room_for(keys)
        scripts = matches(decoded_paths(sightings.table["url"].filter(answered)), SCRIPT)
        new[answered] = scripts & unknown & (baseline.watched_since(keys) != NEVER)
    return new


def _answers_anything(
    sightings: Sightings, leaked: Mask, refused: Mask, baseline: Baseline
) -> Mask:
    if leaked.sum() < _IMPLAUSIBLY_MANY_TYPES:
        return np.zeros_like(leaked)
    host_ids = text_ids(sightings.table["host"])
    hosts = Groups(host_ids)
    leaks = hosts.count_distinct(sightings["file_type"], leaked)
    refusals = hosts.count_distinct(sightings["file_type"], refused)
    implausible = (leaks >= _IMPLAUSIBLY_MANY_TYPES) & (leaks > refusals)
    return np.asarray(implausible[hosts.of_row] & ~baseline.refuses_unknown_paths(host_ids))
