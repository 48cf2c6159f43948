"""Rules as a TOML file, with a `[[rule]]` table for each."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable
from urlsift.service.findings.rules.matching import Rules
from urlsift.service.findings.rules.rule import MAX_RULES, NewRule, Rule

MAX_FILE_BYTES = 16 * 2**20


def read_rules(path: Path) -> Rules:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path}: a file of rules has {MAX_FILE_BYTES // 2**20} MiB at the most")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not a TOML file of rules: {error}") from None
    tables = document.pop("rule", [])
    if document or not isinstance(tables, list):
        raise UserError(f"{path}: begin each rule with the line [[rule]]")
    if len(tables) > MAX_RULES:
        raise UserError(f"{path}: {len(tables):,} rules, and {MAX_RULES:,} is the most")
    return Rules(_rule(table, f"{path}: rule {number}") for number, table in enumerate(tables, 1))


def rules_text(rules: Iterable[NewRule]) -> str:
    """Return what `read_rules` reads."""
    tables = []
    for rule in rules:
        fields = rule.model_dump(mode="json", include=set(NewRule.model_fields), exclude_none=True)
        lines = [f"{name} = {_quoted(value)}\n" for name, value in fields.items()]
        tables.append("".join(["[[rule]]\n", *lines]))
    return "\n".join(tables)


def _rule(table: object, where: str) -> Rule:
    try:
        return Rule(**dict(NewRule.model_validate(table)))
    except ValidationError as error:
        # A mistyped name also leaves a field missing, and is the one to tell of.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = f"not one of {', '.join(NewRule.model_fields)}"
        raise UserError(printable(": ".join([where, *map(str, fault["loc"]), message]))) from None


def _quoted(text: str) -> str:
    """TOML has JSON's escapes, but for surrogate pairs. A terminal obeys none of the result."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in quoted)
