"""From the margins of fields to those of requests: a request is as bad as its worst field."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import REFERER, USER_AGENT
from urlsift.models.detector.evidence import REFERER_PLACE, USER_AGENT_PLACE
from urlsift.models.detector.requests import Requests
from urlsift.models.detector.targets import distinct_on_hosts
from urlsift.models.site.model import SiteModel
from urlsift.models.text.model import TextModel

RESULT = np.dtype([("margin", "f8"), ("place", "i4"), ("kind", "i4"), ("exploit", "i4")])
EXPLOIT_KIND = -1  # of a known exploit that the models do not flag

# A browser names the page that it came from, be that on an intranet or a developer's machine.
# It never comes from a cloud's metadata service, or writes an address as one number.
_PAGE = r"^https?://([a-zA-Z][\w.-]*|\d+\w*(\.[\w-]+)+|\[[0-9a-f:]+\])(:\d+)?(/|$)"
_METADATA = r"^https?://(169\.254\.|100\.100\.100\.200|metadata\b|instance-data|\[fd00:ec2:)"


@dataclass(frozen=True)
class Judge:
    """The text model, and the site model if there is one."""

    text: TextModel
    site: SiteModel | None

    def hosts_of(self, requests: Requests) -> Ids:
        """Return the id of each request's host. Without a site model all hosts are one."""
        if self.site is None:
            return np.zeros(len(requests), np.uint64)
        return self.site.hosts_of(requests.hosts)

    def fields(self, fields: FieldSet, hosts: Ids) -> tuple[Floats, Integers]:
        """Return each field's margin and kind."""
        if self.site is None:
            return self.text.judge(fields)
        return self.site.judge(self.text, fields, hosts)

    def worst(self, fields: FieldSet, hosts: Ids) -> tuple[Floats, Integers, Integers]:
        """Return the margin, the index and the kind of each request's worst field."""
        margins, kinds = self.fields(fields, hosts)
        worst = fields.highest_of_each_row(margins)
        return margins[worst], worst, kinds[worst]

    def add_headers(self, requests: Requests, hosts: Ids, results: NDArray[np.void]) -> None:
        """Replace the results of the requests in which a header is worse than the URL."""
        for header, part, place in (
            (requests.user_agents, USER_AGENT, USER_AGENT_PLACE),
            (requests.referers, REFERER, REFERER_PLACE),
        ):
            if header.null_count == len(header):
                continue
            texts, their_hosts, places = distinct_on_hosts(header, hosts)
            margins, kinds = self.fields(FieldSet.of_texts(texts, part), their_hosts)
            if part == REFERER:
                self._excuse_pages(texts, their_hosts, margins)
            worse = np.flatnonzero(margins[places] > results["margin"])
            results["margin"][worse] = margins[places[worse]]
            results["kind"][worse], results["place"][worse] = kinds[places[worse]], place

    def _excuse_pages(self, referers: pa.BinaryArray, hosts: Ids, margins: Floats) -> None:
        """Judge a flagged link to a page no worse than a request for that page."""
        flagged = np.flatnonzero(margins >= 0)
        if not len(flagged):
            return
        links = referers.take(flagged)
        is_page = pc.and_not(*(pc.match_substring_regex(links, p) for p in (_PAGE, _METADATA)))
        pages = flagged[np.asarray(is_page)]
        as_urls, _, _ = self.worst(FieldSet.of_urls(links.filter(is_page)), hosts[pages])
        margins[pages] = np.minimum(margins[pages], as_urls)
