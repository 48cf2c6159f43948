"""What a rule says, checked alike whether it comes from the API or from a file."""

import hashlib
import re
from datetime import UTC, datetime
from ipaddress import ip_network
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, computed_field, model_validator

from urlsift.service.findings.explanation import KINDS
from urlsift.service.findings.rules.patterns import check_pattern, host_name

MAX_RULES = 5000
MAX_CONDITION_CHARACTERS = 300
MAX_REASON_CHARACTERS = 2000

_HOST = re.compile(r"(\*\.)?[\w.-]+|\[[0-9a-f:.]+\]")


def _host(text: str) -> str:
    if not _HOST.fullmatch(name := host_name(text)) or "/" in text:
        raise ValueError("must be a name such as shop.example.com or *.example.com")
    return name


def _kind(text: str) -> str:
    if text.lower() not in KINDS:
        raise ValueError(f"{text!r} is not one of {', '.join(KINDS)}")
    return text.lower()


def _client(text: str) -> str:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError("must be an address, or a subnet such as 192.0.2.0/24") from None
    if network.num_addresses > 1:
        return str(network)
    return str(getattr(network[0], "ipv4_mapped", None) or network[0])


def _in_utc(time: datetime) -> datetime:
    if not 1970 < time.year < 9999:
        raise ValueError("must be a day or a time, such as 2030-01-31")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


_Text = Annotated[str, Field(min_length=1, max_length=MAX_CONDITION_CHARACTERS)]


class Conditions(BaseModel):
    """A request matches if all of those that are given hold."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    host: Annotated[_Text, AfterValidator(_host)] | None = Field(
        None, description="A name, or `*.example.com` for those below it."
    )
    path: Annotated[_Text, AfterValidator(check_pattern)] | None = Field(
        None, description="`*` stands for part of one segment, and at the end for all that follows."
    )
    parameter: _Text | None = Field(
        None, description="Where the evidence is: a parameter's name, `User-Agent` or `Referer`."
    )
    kind: Annotated[_Text, AfterValidator(_kind)] | None = None
    client: Annotated[_Text, AfterValidator(_client)] | None = Field(
        None, description="An address or a subnet."
    )

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.conditions():
            raise ValueError(f"a rule needs one of {', '.join(Conditions.model_fields)}")
        return self

    def conditions(self) -> dict[str, str]:
        return {name: value for name in Conditions.model_fields if (value := getattr(self, name))}


class NewRule(Conditions):
    reason: str = Field(min_length=1, max_length=MAX_REASON_CHARACTERS)
    expires: Annotated[datetime, AfterValidator(_in_utc)] | None = Field(
        None, description="Later requests are not hidden. In UTC, unless it says otherwise."
    )

    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)


class Rule(NewRule):
    by: str | None = None
    at: datetime | None = None
    hits: int = 0
    last_hit: datetime | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """The same for the same conditions, so that no rule is stored twice."""
        return hashlib.blake2b(repr(self.conditions()).lower().encode(), digest_size=6).hexdigest()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def expired(self) -> bool:
        return self.has_expired()
