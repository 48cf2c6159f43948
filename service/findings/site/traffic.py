"""A scored batch, with the columns that several parts of a queue work out from it."""

from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.distinct import Distinct
from urlsift.service.findings.days import day_numbers
from urlsift.service.findings.site.baseline import path_keys, response_bytes
from urlsift.service.findings.site.paths import ASSET, decoded_paths, names_sensitive_file

_REQUEST = np.dtype(
    [
        ("scope", "u8"),  # the day and the host
        ("client", "u8"),
        ("agent", "u8"),
        ("time", "i8"),  # in milliseconds, or 0
        ("bytes", "i8"),
        ("referred", "?"),
        ("declared", "?"),
    ],
    align=True,
)
# Crawlers, webhooks and monitors say what they are, or where to read about them.
_DECLARED = (
    r"(?i)https?://|www\.|(?-i:\w\.(?:com|org|net|io))\b|bot\b|crawl|spider|slurp|archiver"
    r"|hook|monitor|uptime|health|link ?check|feed|wordpress|wp-(?:iphone|android)"
)


class Traffic:
    def __init__(self, scored: pa.RecordBatch, zone: ZoneInfo | str) -> None:
        self.scored, self.zone = scored, zone
        self.urls = Distinct(scored["url"])
        self.paths = self.urls.converted(decoded_paths)
        self.statuses: Integers = scored["status"].fill_null(0).to_numpy().astype(np.int64)
        self.host_ids: Ids = text_ids(scored["host"])
        self.client_ids: Ids = text_ids(scored["client"])

    @cached_property
    def agents(self) -> Distinct:
        return Distinct(self.scored["user_agent"])

    @cached_property
    def days(self) -> Integers:
        return day_numbers(self.scored["time"], self.zone)

    @cached_property
    def path_keys(self) -> Ids:
        return path_keys(self.host_ids, self.paths)

    @cached_property
    def is_asset(self) -> Mask:
        return self.paths.match(ASSET)

    @cached_property
    def is_sensitive(self) -> Mask:
        return names_sensitive_file(self.scored, self.paths)

    @cached_property
    def is_suspicious(self) -> Mask:
        return np.asarray(self.is_sensitive | np.asarray(self.scored["malicious"]))

    @cached_property
    def is_served(self) -> Mask:
        return (self.statuses >= 200) & (self.statuses < 300)

    @cached_property
    def is_post(self) -> Mask:
        return np.asarray(pc.equal(self.scored["method"], "POST").fill_null(False))

    @cached_property
    def requests(self) -> NDArray[np.void]:
        """What every counter notes of a request."""
        scored, requests = self.scored, np.empty(len(self.scored), _REQUEST)
        requests["scope"] = combine(self.days, self.host_ids)
        requests["client"] = self.client_ids
        requests["agent"] = self.agents.map(text_ids)
        requests["time"] = np.maximum(scored["time"].cast(pa.int64()).fill_null(0), 0)
        requests["bytes"] = response_bytes(scored)
        requests["referred"] = np.asarray(pc.binary_length(scored["referer"]).fill_null(0)) > 1
        requests["declared"] = self.agents.match(_DECLARED)
        return requests
