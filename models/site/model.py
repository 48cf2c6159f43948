"""A fitted site model. It moves the text model's margins, and is linear in its features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.features.group_ids import group_ids
from urlsift.featurizer.features.shapes import shapes_of
from urlsift.featurizer.features.statistics import STATISTICS
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import END, PATH, START
from urlsift.models.site.groups import FEATURES, TEXTS, USUAL, KeyGroups
from urlsift.models.site.hosts import NO_HOST, host_ids
from urlsift.models.site.routines import Routines
from urlsift.models.text.model import TextModel
from urlsift.models.text.sums import Weights

# No group lifts a field to an attack from below these margins, so most fields need no look.
_FLOOR_OF_SHORT, _FLOOR, _LONGEST_SHORT = -9.0, -4.0, 96  # the length is in bytes, as sent
MOST_LOWERED = 1.5  # by looking usual; only a routine excuses more


@dataclass(frozen=True, eq=False)
class SiteModel:
    """Judges fields in their key groups. Where it knows no group, the text model stands alone."""

    hosts: Hashes  # busiest first
    groups: KeyGroups
    routines: Routines
    weights: Floats  # of the groups' features

    def __post_init__(self) -> None:
        if self.weights.shape != (FEATURES,) or self.hosts.ndim != 1 or not len(self.hosts):
            raise ValueError("the site model's weights or hosts are incomplete")

    @classmethod
    def blank(cls, hosts: Hashes, kinds: int) -> Self:
        """Return a model that knows the site's hosts and nothing else."""
        ids, counts = hosts[:0], np.zeros((0, len(STATISTICS)), np.uint16)
        groups = KeyGroups(ids, counts, counts, np.zeros(0, np.int64), counts[:, 0])
        return cls(
            hosts, groups, Routines(ids, np.zeros((0, kinds), np.float32)), np.zeros(FEATURES)
        )

    def check_against(self, text: TextModel) -> None:
        """Raise `ValueError` unless this can stand on `text`."""
        if self.routines.allowances.shape[1] != len(text.kinds):
            raise ValueError("the site model's routines do not match the text model's kinds")

    def hosts_of(self, hosts: pa.BinaryArray) -> Ids:
        """Return the id of each request's host.

        Where the request or the site's traffic names no host, the busiest one is meant.
        """
        if len(self.hosts) == 1 and self.hosts[0] == NO_HOST:
            return np.zeros(len(hosts), np.uint64)
        ids = host_ids(hosts)
        is_unnamed = (ids == NO_HOST) | (self.hosts[0] == NO_HOST)
        is_known = find_all(self._host_index, ids + np.uint64(1)) > 0
        return np.where(is_unnamed & ~is_known, self.hosts[0], ids)

    def judge(self, text: TextModel, fields: FieldSet, hosts: Ids) -> tuple[Floats, Integers]:
        """Return each field's margin and kind. `hosts` has an id for each request."""
        margins, kinds = text.judge(fields)
        suspects = suspects_among(fields, margins)
        if not len(suspects):
            return margins, kinds
        ids = group_ids(fields, suspects, hosts)
        groups = self.groups.find(ids)
        if len(self.routines):
            has_routine, excess = self.excuse(text, fields, suspects, ids)
            excused, groups[has_routine] = suspects[has_routine], -1
            margins[excused], kinds[excused] = excess.max(axis=1), excess.argmax(axis=1)
        grouped = (groups >= 0) & (self._is_strict[groups] | (margins[suspects] > _FLOOR))
        if not grouped.any():
            return margins, kinds
        chosen = suspects[grouped]
        moves = self._moves(fields, chosen, groups[grouped])
        # The weights were fitted to the starter's margins. What labels taught stands by itself.
        is_taught = kinds[chosen] >= text.starter_kinds
        if is_taught.any():
            peaks = text.kind_margins(fields[chosen[is_taught]])
            behind = peaks.max(axis=1) - peaks[:, : text.starter_kinds].max(axis=1)
            moves[is_taught] = np.maximum(moves[is_taught] - behind, 0)
        margins[chosen] += moves
        return margins, kinds

    def excuse(
        self, text: TextModel, fields: FieldSet, chosen: Integers, ids: Ids
    ) -> tuple[Mask, Weights]:
        """Return which chosen fields have a routine, and by how much each kind exceeds it there."""
        is_strict = self._is_strict[self.groups.find(ids)] & (fields.parts[chosen] != PATH)
        has_routine, allowances = self.routines.find(ids, is_strict)
        return has_routine, text.kind_margins(fields[chosen[has_routine]]) - allowances

    def usual(self, fields: FieldSet, chosen: Integers, hosts: Ids) -> list[str | None]:
        """Say what the group of each chosen field usually holds, if the field departs from it."""
        groups = self.groups.find(group_ids(fields, chosen, hosts))
        grouped = np.flatnonzero(groups >= 0)
        departs = self.groups.departs(groups[grouped], shapes_of(fields, chosen[grouped]))
        groups[grouped[~departs]] = -1
        texts = {group: self.groups.describe(group) for group in set(groups.tolist()) - {-1}}
        return [texts.get(group) for group in groups.tolist()]

    def _moves(self, fields: FieldSet, chosen: Integers, groups: Integers) -> Floats:
        shapes = shapes_of(fields, chosen)
        moves = self.weights[USUAL] * self.groups.trust[groups]  # nearly every value's one feature
        odd = np.flatnonzero(self.groups.departs(groups, shapes))
        if len(odd):
            moves[odd] = (self.groups.features(groups[odd], shapes.take(odd)) * self.weights).sum(1)
        return np.asarray(np.maximum(moves, -MOST_LOWERED))

    @cached_property
    def _is_strict(self) -> Mask:
        return np.append(self.groups.takes != TEXTS, False)  # the last is for no group

    @cached_property
    def _host_index(self) -> Hashes:
        return build_index(self.hosts + np.uint64(1))


def suspects_among(fields: FieldSet, margins: Floats) -> Integers:
    """Return the fields whose key groups may decide whether they are attacks."""
    some = (margins > _FLOOR_OF_SHORT).nonzero()[0]
    is_short = fields.table[some, END] - fields.table[some, START] <= _LONGEST_SHORT
    return np.asarray(some[is_short | (margins[some] > _FLOOR)])
