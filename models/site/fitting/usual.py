"""Learning what each key group usually holds."""

import numpy as np

from urlsift.featurizer.features.group_ids import OWN, WIDE
from urlsift.featurizer.features.shapes import SYMBOLS
from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.fields import FRAGMENT, PATH, VALUE
from urlsift.models.site.fitting.sent import Sent, numbered, votes
from urlsift.models.site.groups import NUMBERS, KeyGroups

MOST_GROUPS = 20_000  # the paper's N
_FEWEST_VALUES = 4
_FEWEST_CLIENTS = 3  # fewer stand for a proxy, or for a site's only users: then each value votes
_MOST_SUPPORT_PER_CLIENT = 5
# "All but a few clients": this share of them, and always more than one, may send anything.
_FEW, _FEWEST, _LARGEST_FEW = 0.03, 1.5, 0.3
# A statistic is counted in these steps, which are exact up to 16.
_STEPS = np.unique(np.append(np.arange(16), np.geomspace(16, 4096, 24).round())).astype(np.int64)
_STEP_OF = np.searchsorted(_STEPS, np.arange(_STEPS[-1] + 1))


def fit_groups(served: Sent, favoured: Ids) -> KeyGroups:
    """Return the busiest groups of served fields, after the `favoured` ones that attacks hit."""
    parts = served.fields.parts
    is_value = np.isin(parts, (VALUE, FRAGMENT))
    own = np.flatnonzero(is_value | (parts == PATH) & (served.ids[:, OWN] != 0))
    rows = np.append(own, np.flatnonzero(is_value))
    ids, groups = numbered(np.append(served.ids[own, OWN], served.ids[is_value, WIDE]))

    # Votes are shared out first, so that an attacker's rare miss does not get his whole vote.
    weights = votes(groups, served.clients[rows]) * (served.margins[rows] < 0)
    clients, values = np.bincount(groups, weights), np.bincount(groups, weights > 0)
    is_shared = clients < _FEWEST_CLIENTS
    weights = np.where(is_shared[groups], weights > 0, weights)
    support = np.where(is_shared, values, np.minimum(values, _MOST_SUPPORT_PER_CLIENT * clients))

    ranked = np.lexsort((-clients, ~np.isin(ids, favoured)))
    top = ranked[values[ranked] >= _FEWEST_VALUES][:MOST_GROUPS]
    places = np.full(len(ids), -1)
    places[top] = np.arange(len(top))
    kept = places[groups] >= 0
    fitted = _measure(
        served, rows[kept], places[groups[kept]], weights[kept], ids[top], support[top]
    )

    # Broken links put anything in a path, so a path has a group only where numbers stand.
    is_path = np.isin(fitted.ids, served.ids[parts == PATH, OWN])
    return _subset(fitted, ~is_path | (fitted.takes == NUMBERS))


def _measure(
    served: Sent, rows: Integers, groups: Integers, weights: Floats, ids: Ids, support: Floats
) -> KeyGroups:
    totals = np.bincount(groups, weights, len(ids))
    few = np.minimum(np.maximum(_FEW * totals, _FEWEST), _LARGEST_FEW * totals)[:, np.newaxis]
    least, most = [], []
    for statistic in served.shapes.statistics.T:
        cells = groups * len(_STEPS) + _STEP_OF[statistic[rows].clip(max=_STEPS[-1])]
        counts = np.bincount(cells, weights, len(ids) * len(_STEPS)).reshape(-1, len(_STEPS))
        running = counts.cumsum(axis=1)
        least.append(np.append(-1, _STEPS)[(running > few).argmax(axis=1)] + 1)
        most.append(_STEPS[(running[:, -1:] - running < few).argmax(axis=1)])
    held, symbols = served.shapes.symbols[rows], np.zeros(len(ids), np.int64)
    for bit in range(len(SYMBOLS)):
        has = np.flatnonzero(held >> bit & 1)
        symbols |= (np.bincount(groups[has], weights[has], len(ids)) > few[:, 0]) << bit
    bounds = (np.column_stack(bound).astype(np.uint16) for bound in (least, most))
    return KeyGroups(ids, *bounds, symbols, support.clip(max=2**16 - 1).astype(np.uint16))  # type: ignore[call-arg,arg-type]


def _subset(groups: KeyGroups, chosen: Mask) -> KeyGroups:
    columns = (groups.ids, groups.least, groups.most, groups.symbols, groups.support)
    return KeyGroups(*(column[chosen] for column in columns))  # type: ignore[arg-type]
