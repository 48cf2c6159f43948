"""Fitting the text model and the site model to one site, and what each label may change there.

benign, on a payload    what is routine in that key group, on that host
attack, or an alert     the text model, if the guilty field is unlike the site's ordinary traffic
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.features.group_ids import OWN, WIDE
from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import USER_AGENT, VALUE
from urlsift.models.detector.requests import Requests
from urlsift.models.examples import Example, load_examples
from urlsift.models.site.fitting.earning import History, Routine, Witnesses
from urlsift.models.site.fitting.planting import slips
from urlsift.models.site.fitting.sent import Sent, numbered, votes
from urlsift.models.site.fitting.usual import fit_groups
from urlsift.models.site.fitting.weights import fit_weights
from urlsift.models.site.hosts import NO_HOST, host_ids
from urlsift.models.site.model import SiteModel
from urlsift.models.site.routines import Routines
from urlsift.models.text.fitting.labelled_fields import HARMLESS, LabelledFields, outlines
from urlsift.models.text.fitting.placements import as_placed, as_written
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import PLAIN
from urlsift.models.training.labels import Blame, Labels, excused_margins
from urlsift.models.training.routine_cards import describe, routine_id
from urlsift.models.training.text_fit import teach
from urlsift.models.training.traffic import TrafficSummary, page_ids

_MOST_HOSTS = 10_000
_MOST_FIELDS = 600_000  # of a sample, which bounds the memory however many parameters URLs have
_MOST_ORDINARY = 20_000  # distinct fields, against which labels are judged
_ORDINARY_CLIENTS = 3  # a field that this many send is ordinary, whatever their labels say
_SLIPS = 1_000
_MOST_FLAGGED = 0.3  # the share of its requests, above which a client shows nothing that is usual
_ALERT_WEIGHT = 0.3  # against a verdict's
_NEARLY_FLAGGED = -1.0  # a verdict clears these too, or tomorrow's model would flag them again


class SiteFit:
    """The steps of one fit. `text` and `site` are the models so far."""

    def __init__(self, starter: TextModel, summary: TrafficSummary, labels: Labels) -> None:
        self.text, self.site = starter, SiteModel.blank(_busiest_hosts(summary), len(starter.kinds))
        self.facts: dict[str, Any] = {"labels_used": 0, "routines": []}
        self._starter = starter
        self._summary, self._refused = summary, set(labels.refused)
        self._table = _with_few_fields(summary.urls)
        self._sample = Requests.of(self._table)
        self._flagged = Requests.of(summary.flagged)
        alerts = Requests.of(labels.alerts)
        self._known, self._alerts = alerts + Requests.of(labels.attacks), len(alerts)
        self._benign = Requests.of(labels.benign)

        clients = self._table["client"].to_numpy()
        self._voters = np.where(clients, clients, text_ids(self._sample.urls))
        fields = FieldSet.of_urls(self._sample.urls)
        self._hosts = self.site.hosts_of(self._sample.hosts)
        self._sent = Sent.of(starter, fields, self._hosts, self._voters)
        self._is_served = self._table["is_served"].to_numpy()[fields.rows]

    def run(self, examples: Sequence[Example] | None, seed: int) -> None:
        """Fit both models."""
        served = self._sent[self._is_served]
        witnesses = self._witnesses(served)
        self._add_routines(witnesses.earned(), self._flagged)
        self._sent = replace(self._sent, margins=excused_margins(self.text, self.site, self._sent))
        served = self._sent[self._is_served & ~self._is_attacker()[self._sent.fields.rows]]

        labelled = self._sent_of(self._known)
        hit = labelled.ids[labelled.margins >= 0][:, [OWN, WIDE]]
        self.site = replace(self.site, groups=fit_groups(served, hit.ravel()))
        if len(labelled) or len(self.site.groups):
            examples = load_examples() if examples is None else examples
            guilty = self._learn_labels(labelled, examples, seed) if len(labelled) else labelled
            if len(self.site.groups):
                self._weigh(served, guilty, examples, seed)
        self._add_routines(witnesses.granted(self._cleared(), self.text), self._benign)
        self.facts["clusters"] = sorted(set(self.text.kinds.tolist()))
        self.facts["key_groups"] = len(self.site.groups)

    def ordinary_urls(self) -> tuple[pa.BinaryArray, Ids]:
        """Return the URLs of the sample that hold no attack, and their hosts' ids."""
        is_unflagged = self._is_unflagged()
        return self._sample.urls.filter(is_unflagged), self._hosts[is_unflagged]

    def _is_unflagged(self) -> Mask:
        return self._sent.margins[self._sent.fields.highest_of_each_row(self._sent.margins)] < 0

    def _is_attacker(self) -> Mask:
        """Tell which rows of the sample come from clients whose unflagged values may be misses."""
        ids = self._table["client"].to_numpy()
        _, clients = numbered(ids)
        shares = np.bincount(clients, ~self._is_unflagged()) / np.bincount(clients)
        return np.asarray((shares[clients] > _MOST_FLAGGED) & (ids != 0))

    def _sent_of(self, requests: Requests) -> Sent:
        hosts = self.site.hosts_of(requests.hosts)
        return Sent.of(self.text, requests.fields(), hosts, text_ids(requests.urls))

    def _witnesses(self, served: Sent) -> Witnesses:
        table, clients = self._summary.flagged, self._summary.clients
        conduct = clients.take(pc.index_in(table["client"], clients["client"].combine_chunks()))
        ordinary, refused, first, last = (
            column.fill_null(0).to_numpy() for column in conduct.columns[1:]
        )
        pages = page_ids(self._flagged.urls)
        history = History(
            table["day"].to_numpy(),
            np.bitwise_count(table["hours"].to_numpy()).astype(np.int64),
            table["is_served"].to_numpy(),
            ordinary * ((first != pages) | (last != pages)),
            refused,
        )
        fields = FieldSet.of_urls(self._flagged.urls)[:_MOST_FIELDS]
        hosts = self.site.hosts_of(self._flagged.hosts)
        sent = Sent.of(self.text, fields, hosts, table["client"].to_numpy())
        return Witnesses(self.text, served, sent[sent.margins >= 0], history)

    def _add_routines(self, found: list[Routine], requests: Requests) -> None:
        found = [routine for routine in found if routine_id(routine) not in self._refused]
        if not found:
            return
        ids, allowances = zip(*((routine.id, routine.allowance) for routine in found), strict=True)
        added = Routines(np.array(ids, np.uint64), np.array(allowances, np.float32))
        self.site = replace(self.site, routines=self.site.routines + added)
        listed = {entry["id"] for entry in self.facts["routines"]}
        entries = describe(found, requests, self.text)
        self.facts["routines"] += [entry for entry in entries if entry["id"] not in listed]

    def _weigh(self, served: Sent, guilty: Sent, examples: Sequence[Example], seed: int) -> None:
        traffic = served[np.isin(served.ids, self.site.routines.ids).sum(axis=1) == 0]
        fit = fit_weights(self._starter, self.site.groups, traffic, guilty, examples, seed)
        self.site = replace(self.site, weights=fit.weights)
        self.facts["potential_anomalies"] = fit.potential_anomalies
        self.facts["reliable_normals"] = fit.reliable_normals

    def _learn_labels(self, labelled: Sent, examples: Sequence[Example], seed: int) -> Sent:
        """Teach the text model, and return the guilty fields."""
        kinds, plain = self.text.kinds.tolist(), [e for e in examples if e.kind is None]
        harmless = as_written(plain, kinds) + as_placed(plain, kinds, seed)
        harmless += LabelledFields.of(slips(_SLIPS, random.Random(seed)), VALUE, HARMLESS)
        benign = self._benign.fields()
        harmless += LabelledFields.of(benign.texts(), benign.parts, HARMLESS)
        ordinary = self._ordinary()
        harmless += LabelledFields.of(ordinary.fields.texts(), ordinary.fields.parts, HARMLESS)

        blame = Blame(self.text, self.site, ordinary, harmless)
        is_alert = labelled.fields.rows < self._alerts
        # Each source is vetted by itself, so that a slip in one does not discredit the other.
        found = np.concatenate(
            [np.flatnonzero(part)[blame.guilty(labelled[part])] for part in (is_alert, ~is_alert)]
        )
        found = found[~np.isin(outlines(labelled.fields[found]), outlines(benign))]
        masked = self._known.masked().fields()[found]
        weights = np.where(is_alert[found], _ALERT_WEIGHT, 1)
        guilty = LabelledFields.of(
            masked.texts(), masked.parts, labelled.kinds[found], weights
        ).usable()
        self.facts["labels_used"] = len(guilty)

        self.text = teach(self.text, guilty, harmless, examples, seed)
        self.site = replace(self.site, routines=self.site.routines.widened(len(self.text.kinds)))
        return labelled[found]

    def _ordinary(self) -> Sent:
        """Return distinct, masked fields of the traffic, less those of the labelled clients."""
        requests = self._sample.masked()
        is_labelled = np.isin(text_ids(requests.urls), text_ids(self._known.masked().urls))
        is_accused = np.isin(self._voters, self._voters[is_labelled])
        is_harmless = self._table["is_served"].to_numpy() & self._is_unflagged()
        sent = Sent.of(self.text, requests.fields(), self._hosts, self._voters)
        sent = sent[
            (sent.margins > PLAIN)
            & ((sent.margins < 0) | (sent.fields.parts < USER_AGENT))
            & is_harmless[sent.fields.rows]
        ]
        _, texts = numbered(combine(outlines(sent.fields), sent.ids[:, WIDE]))
        is_common = np.bincount(texts, votes(texts, sent.clients)).round() >= _ORDINARY_CLIENTS
        trusted = np.flatnonzero(is_common[texts] | ~is_accused[sent.fields.rows])
        return sent[trusted[np.unique(texts[trusted], return_index=True)[1][:_MOST_ORDINARY]]]

    def _cleared(self) -> Sent:
        """Return the fields of the benign verdicts that the models so far would flag."""
        sent = self._sent_of(self._benign)
        margins, _ = self.site.judge(self.text, sent.fields, self.site.hosts_of(self._benign.hosts))
        return sent[margins > _NEARLY_FLAGGED]


def _with_few_fields(sample: pa.Table) -> pa.Table:
    """Return the first rows of a shuffled sample, as far as they have `_MOST_FIELDS`."""
    separators = sum(pc.count_substring(sample["url"], mark).to_numpy() for mark in "?&#")
    return sample[: np.searchsorted(np.cumsum(1 + 2 * separators), _MOST_FIELDS)]


def _busiest_hosts(summary: TrafficSummary) -> Ids:
    ids, counts = np.unique(host_ids(summary.urls["host"].combine_chunks()), return_counts=True)
    return (
        ids[np.argsort(-counts, kind="stable")][:_MOST_HOSTS] if len(ids) else np.array([NO_HOST])
    )
