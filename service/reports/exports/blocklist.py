"""A block list as firewalls read it."""

import json
import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from urlsift.service.core.text import printable
from urlsift.service.findings.blocklist import Block

BlockFormat: TypeAlias = Literal["addresses", "plain", "nginx", "crowdsec"]

_LINES: dict[BlockFormat, Callable[[Block], str]] = {
    "addresses": lambda block: block.address,
    "plain": lambda block: f"{block.address} {_comment(block)}",
    "nginx": lambda block: f"deny {block.address}; {_comment(block)}",
}


def encode_blocks(blocks: Sequence[Block], form: BlockFormat) -> bytes:
    if form == "crowdsec":
        return json.dumps([*map(_decision, blocks)], indent=1).encode() + b"\n"
    return "".join(f"{_LINES[form](block)}\n" for block in blocks).encode()


def _comment(block: Block) -> str:
    return f"# {printable(block.reason)}, until {block.expires:%Y-%m-%dT%H:%M:%SZ}"


def _decision(block: Block) -> dict[str, str]:
    """Return what `cscli decisions import` takes. Its durations count from the import."""
    seconds = math.ceil((block.expires - datetime.now(UTC)).total_seconds())
    return {
        "value": block.address,
        "scope": "ip",
        "type": "ban",
        "duration": f"{max(seconds, 1)}s",
        "reason": f"urlsift: {printable(block.reason)}",
    }
