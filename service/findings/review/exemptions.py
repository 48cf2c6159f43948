"""Which flagged requests are let through, because of an ignore rule or a benign verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import text_ids
from urlsift.featurizer.parsing.fields import END, FRAGMENT, NAME_START, PART, split_urls
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.findings.rules import Rules
from urlsift.service.findings.rules.matching import NO_RULE
from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import Verdicts, fingerprint_texts

Request: TypeAlias = Mapping[str, Any]  # keyed by the names in REQUEST_SCHEMA
Score: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]

MAX_PARAMETERS = 200  # each is scored by itself, so a request with more is not looked into
_HEADERS = ("user_agent", "referer")


@dataclass(frozen=True)
class Exemptions:
    rules: Rules
    verdicts: Verdicts

    def __bool__(self) -> bool:
        return bool(self.rules or self.verdicts)

    def reason(self, request: Request, score: Score) -> str | None:
        """Return "rule ID" or "verdict ID" if all that is flagged in this request is exempt.

        The evidence is only the worst field, and a false alarm there must not carry an attack in
        another field past the check. So each field is then judged alone.
        """
        whole = score(_batch([request]))
        if (reason := self._reasons(whole, [request], score)[0]) is None:
            return None
        rule = self.rules.match(whole)[0]
        if rule != NO_RULE and not self.rules.items[rule].conditions().keys() & {
            "parameter",
            "kind",
        }:
            return reason
        if (fields := _fields_alone(request, score)) is None:
            return None
        scored = score(_batch(fields))
        flagged = np.flatnonzero(np.asarray(scored["malicious"]))
        reasons = self._reasons(scored.take(flagged), [fields[row] for row in flagged], score)
        return reason if all(reasons) else None

    def _reasons(
        self, scored: pa.RecordBatch, requests: Sequence[Request], score: Score
    ) -> list[str | None]:
        rules = self.rules.match(scored)
        reasons = [None if rule == NO_RULE else f"rule {self.rules.ids[rule]}" for rule in rules]
        if all(reasons) or not self.verdicts:
            return reasons
        # The common log formats name no host, and so neither do the verdicts on their findings.
        hostless = score(_batch([{**request, "host": None} for request in requests]))
        both = fingerprint_texts(request_fingerprints(pa.concat_batches([scored, hostless])))
        for row, client in enumerate(text_ids(scored["client"]).tolist()):
            verdicts = (
                v for f in both[row :: len(scored)] for v in self.verdicts.reaching(f, client)
            )
            if (verdict := next(verdicts, None)) and verdict.verdict == "benign":
                reasons[row] = reasons[row] or f"verdict {verdict.id}"
        return reasons


def _fields_alone(request: Request, score: Score) -> list[Request] | None:
    """Return a request for the path, and one for each parameter and header beside it."""
    url = request["url"]
    fields = split_urls(np.array([0, len(url)]), np.frombuffer(bytearray(url), np.uint8))
    path, values = url[: fields[0, END]], fields[2::2]
    if len(values) > MAX_PARAMETERS:
        return None
    parameters = [
        (b"#" if part == FRAGMENT else b"?") + url[start:end]
        for part, start, end in values[:, [PART, NAME_START, END]].tolist()
    ]
    bare = {**request, **dict.fromkeys(_HEADERS), "url": path}
    # A flagged path would be the evidence of them all.
    base = b"/" if score(_batch([bare]))["malicious"].true_count else path
    return [
        bare,
        *({**bare, "url": base + parameter} for parameter in parameters),
        *({**bare, "url": base, name: request[name]} for name in _HEADERS if request.get(name)),
    ]


def _batch(requests: Sequence[Request]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist(list(requests), REQUEST_SCHEMA)
