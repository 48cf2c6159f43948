"""What the name of a key, a heading or a label says about the field that it holds."""

import re
from functools import lru_cache

from urlsift.service.logs.matchers.catalog import NAMES
from urlsift.service.logs.text.lines import Field

# How strongly a name points to a field. Of two known names, the earlier in the catalog is stronger.
RULED_OUT, UNNAMED, HINTED, KNOWN_ENDING, KNOWN = -1, 0, 1, 2, 3

_RANKS = {name: (1 - rank / len(NAMES)) / 2 for rank, name in enumerate(NAMES)}
_RUN_TOGETHER = {name.replace("_", ""): name for name in reversed(NAMES)}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WRAPPING = re.compile(
    r"(?:\.(?:values?|(?:string|int|double|array|kvlist)_?value))+(?=\.|$)", re.I
)
# A client chooses the names under these, and so could make up a `url` or a `status`.
_CLIENTS_OWN = re.compile(
    r"(?i:(?:headers?|cookies?|query|params|parameters|form|req(?:uest)?[._]?body)\.)"
    r"|^(?:request|downstream|origin)_(?=[A-Z])"
)
_HEADERS = {
    "host": Field.HOST,
    "authority": Field.HOST,
    "useragent": Field.USER_AGENT,
    "referer": Field.REFERER,
    "xforwardedfor": Field.FORWARDED_FOR,
}
# Searched for in the name's words, with a space around each.
_HINTS = {
    Field.URL: "ur[il]|path|target|endpoint|resource| req(uest)? $",
    Field.REQUEST: "req|line",
    Field.QUERY: "query|args| qs |qstr|qry| search $",
    Field.METHOD: "method|verb",
    Field.HOST: "host|domain|authority|site|server ?name",
    Field.CLIENT: "client|remote|peer|visitor|caller| src|source|ip | addr| from $| for $",
    Field.FORWARDED_FOR: "forward|xff|fwd|real ?ip|connecting",
    Field.TIME: "time|date| ts | when | at $",
    Field.STATUS: "status|code| sc ",
    Field.BYTES: "byte|size|length| len | sent | b $",
    Field.USER_AGENT: "agent $|agent (original|string)| ua $|browser $",
    Field.REFERER: "referr?er $| ref $",
    Field.MESSAGE: "message| msg |body|payload| raw | line | log ",
}
_ELSEWHERE = "upstream|backend|origin |kubernetes|k 8 s|container| pod | node | geo|tls|ssl| db "
_OWN_SIDE = (
    "server|local|dst|dest| to | s ip| host (ip|name)| agent |observer| target|listen|manage|edge"
)
_MACHINE = "unit|device| host (ip|os)|^ host name $| agent "
_NOT_URL = "refer|file|source|route|pattern|template|root|script|caller|location|redirect|logger"
_NOT_SIZE = (
    "time|duration|latency|elapsed|took| ms $|sec|micro|milli| in $|port| [pt]?id |count|version"
    "|header|recv|receive|read| rx |conn|ratio| cs "
)
_VETOES = {
    Field.URL: f"{_ELSEWHERE}|{_NOT_URL}| log | ref $",
    Field.HOST: f"{_ELSEWHERE}|{_MACHINE}|refer|remote|client|peer|proxy",
    Field.CLIENT: f"{_ELSEWHERE}|{_OWN_SIDE}|forward|xff|fwd|proxy|socket",
    Field.FORWARDED_FOR: f"{_ELSEWHERE}|{_OWN_SIDE}|proto|port|socket",
    Field.TIME: f"{_ELSEWHERE}|expir| id |size|byte",
    Field.STATUS: f"{_ELSEWHERE}|server|target|cache|grpc|sub|win 32|byte|size|length|{_NOT_SIZE}",
    Field.BYTES: f"{_ELSEWHERE}|status|code|{_NOT_SIZE}|^(?!.*(res|sent|out)).* (req|ur[il])",
    Field.USER_AGENT: f"{_ELSEWHERE}|server|version| os ",
    Field.REFERER: f"{_ELSEWHERE}|location|redirect|server",
    Field.QUERY: f"{_ELSEWHERE}|sql|time|count",
}
_VETOES[Field.PATH] = _VETOES[Field.REQUEST] = _VETOES[Field.URL]


def spelled(name: str) -> str:
    """Spell `cs(User-Agent)` as the catalog does: `cs_user_agent`. What marks a URL is kept."""
    return "_".join(re.findall(r"[a-z0-9@/?=]+", name.lower()))


@lru_cache(maxsize=4096)
def strengths(name: str) -> dict[Field, float]:
    """Return how strongly `name` points to each field."""
    name = _WRAPPING.sub("", name)
    if own := _CLIENTS_OWN.search(name):
        return _header_strengths(name[: own.end()].lower(), _run_together(name[own.end() :]))
    words = f" {' '.join(_WORD.findall(name)).lower()} "
    found = dict.fromkeys(Field, float(UNNAMED))
    found |= {field: HINTED for field, hint in _HINTS.items() if re.search(hint, words)}
    parts = name.split(".")
    endings = (_RUN_TOGETHER.get(_run_together("".join(parts[i:]))) for i in range(len(parts)))
    if ending := next(filter(None, endings), None):
        found[NAMES[ending]] = KNOWN_ENDING + _RANKS[ending]
    found |= {field: RULED_OUT for field, veto in _VETOES.items() if re.search(veto, words)}
    if known := _RUN_TOGETHER.get(_run_together(name)):
        known = spelled(name) if spelled(name) in NAMES else known
        found[NAMES[known]] = KNOWN + _RANKS[known]
    elif ending and "_" in ending and len(parts) == 2 and parts[0] in ("attributes", "properties"):
        found[NAMES[ending]] = KNOWN_ENDING + _RANKS[ending]
    return found


def _header_strengths(parent: str, header: str) -> dict[Field, float]:
    found = dict.fromkeys(Field, float(RULED_OUT))
    if re.search(r"\bres|response|downstream_$|origin_$", parent):
        found[Field.BYTES] = HINTED if header == "contentlength" else RULED_OUT
    elif header in _HEADERS and re.search(r"headers?\.$|request_$", parent):
        found[_HEADERS[header]] = KNOWN
    return found


def _run_together(name: str) -> str:
    return re.sub(r"[^a-z0-9@]", "", name.lower())
