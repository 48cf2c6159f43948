"""Which flagged requests are let through, because of an ignore rule or a benign verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, text_ids
from urlsift.featurizer.parsing.fields import END, FRAGMENT, NAME_START, PART, split_urls
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.findings.rules import Rule, Rules
from urlsift.service.findings.rules.matching import NO_RULE
from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import Verdict, Verdicts, fingerprint_texts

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
        [exemption] = self._of_flagged([request], score) or [None]
        if exemption is None:
            return None
        if not isinstance(exemption, Rule) or exemption.parameter or exemption.kind:
            fields = _fields_alone(request, score)
            if not (fields and all(self._of_flagged(fields, score))):
                return None
        return f"{'rule' if isinstance(exemption, Rule) else 'verdict'} {exemption.id}"

    def _of_flagged(self, requests: Sequence[Request], score: Score) -> list[Rule | Verdict | None]:
        """Return what exempts each flagged one of a client's requests."""
        # The common log formats name no host, and so neither do the verdicts on their findings.
        scored = score(_batch([*requests, *({**one, "host": None} for one in requests)]))
        rules = self.rules.match(scored.slice(0, len(requests)))
        payloads = fingerprint_texts(_fingerprints(scored))
        [client] = text_ids(scored["client"][:1]).tolist()

        def exemption(row: int) -> Rule | Verdict | None:
            if rules[row] != NO_RULE:
                return self.rules.items[int(rules[row])]
            either = (self.verdicts.reaching(one, client) for one in payloads[row :: len(requests)])
            verdict = next(chain(*either), None)
            return verdict if verdict and verdict.verdict == "benign" else None

        return [*map(exemption, np.flatnonzero(scored["malicious"][: len(requests)]).tolist())]


def _fingerprints(scored: pa.RecordBatch) -> Ids:
    """Only a flagged path needs the patterns of sensitive files, which are slow to compile."""
    if "path" in pc.struct_field(scored["evidence"], "part").to_pylist():
        return request_fingerprints(scored)
    return np.asarray(scored["fingerprint"].fill_null(0))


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
