"""The rule that an analyst most likely means by "ignore like this"."""

from collections.abc import Collection

import pyarrow as pa

from urlsift.featurizer.secrets import MASK
from urlsift.service.core.text import url_text
from urlsift.service.findings.explanation.highlight import HEADER_NAMES
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.findings.verdicts import TYPES_ABOUT_A_PAYLOAD


def conditions_like(finding: Finding, proxies: Collection[str]) -> dict[str, str]:
    """Return the client of a scanner's finding, and otherwise the kind of attack in its place."""
    clients = [client for client in finding["client_samples"] if client not in proxies]
    if finding["type"] not in TYPES_ABOUT_A_PAYLOAD and len(clients) == finding["clients"] == 1:
        kind = None if finding["type"] in ("campaign", "sweep") else finding["kind"]
        return _given(client=clients[0], kind=kind)
    [path] = decoded_paths(pa.array([finding["url"].encode()])).to_pylist()
    # Numbers and secrets differ from one request to the next.
    segments = [b"*" if one.isdigit() or MASK in one else one for one in path.split(b"/")]
    evidence = finding["evidence"]
    return _given(
        host=finding["host"],
        path=url_text(b"/".join(segments)),
        parameter=HEADER_NAMES.get(evidence["part"], evidence["name"]) if evidence else None,
        kind=finding["kind"],
    )


def _given(**conditions: str | None) -> dict[str, str]:
    return {name: value for name, value in conditions.items() if value}
