"""Every setting of the service, read once from `URLSIFT_*` variables or a `.env` file."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    DirectoryPath,
    Field,
    IPvAnyNetwork,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from urlsift.service.core.errors import UserError

PREFIX = "URLSIFT_"
DEFAULT_URL = "http://127.0.0.1:8000"
# The demo must not reach the real Redis, archive, cluster or receivers.
UNSET_IN_DEMO = (
    *("redis_url", "redis_sentinels", "archive_url", "dask_scheduler", "webhook_url", "webhooks"),
)


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "urlsift"


def _url_with_scheme(*schemes: str) -> AfterValidator:
    def check(url: str | SecretStr) -> str | SecretStr:
        try:
            parts = urlsplit(url.get_secret_value() if isinstance(url, SecretStr) else url)
            _ = parts.port
        except ValueError:  # whose message would quote part of a password
            raise ValueError("has a bad host or port; percent-encode any password") from None
        if parts.scheme not in schemes:
            raise ValueError(f"must start with {' or '.join(f'{s}://' for s in schemes)}")
        return url

    return AfterValidator(check)


def _split_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split_commas)]
_HTTP = _url_with_scheme("http", "https")
_ANY_CASE = BeforeValidator(str.lower)
Severity = Annotated[Literal["low", "medium", "high", "critical"], _ANY_CASE]
AlertFormat = Annotated[Literal["json", "slack", "mattermost"], _ANY_CASE]
Sentinel = Annotated[SecretStr, _url_with_scheme("redis", "rediss")]


class Receiver(BaseModel, frozen=True, extra="forbid"):
    """Where alerts go, and which of them."""

    url: Annotated[SecretStr, _HTTP]
    format: AlertFormat = "json"
    min_severity: Severity = "high"
    min_score: float | None = Field(None, ge=0, le=1)
    per_minute: PositiveInt = 20


class Settings(BaseSettings):
    """docs/api.md describes each of these."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        extra="ignore",
        frozen=True,
    )

    data_dir: AbsolutePath = Field(default_factory=_default_data_dir)
    demo: bool = False
    redis_url: Annotated[SecretStr, _url_with_scheme("redis", "rediss", "unix")] | None = None
    redis_password: SecretStr | None = None
    redis_sentinels: Annotated[tuple[Sentinel, ...], NoDecode, BeforeValidator(_split_commas)] = ()
    key_prefix: str = Field("urlsift", pattern=r"^[\w.-]+$")  # so none lies inside another
    token: SecretStr | None = None
    url: Annotated[str, _HTTP] | None = None
    public_url: Annotated[str, _HTTP] | None = None

    timezone: ZoneInfo = ZoneInfo("UTC")
    queue_size: PositiveInt = 1000
    queue_days: PositiveInt = 90
    stream_max_bytes: ByteSize = Field(ByteSize(256 * 2**20), gt=0)
    archive_url: str | None = None
    archive_days: PositiveInt = 90

    retrain_cron: str = "0 2 * * *"
    preset: Annotated[Literal["default", "paper"], _ANY_CASE] = "default"
    training_days: PositiveInt = 30
    examples_dir: DirectoryPath | None = None
    exploits_file: AbsolutePath | None = None
    dask_scheduler: str | None = None

    check_block: bool = False
    check_record: bool = False
    trusted_proxies: Networks = Field("127.0.0.0/8,::1", validate_default=True)

    webhook_url: Annotated[SecretStr, _HTTP] | None = None
    webhook_format: AlertFormat = "json"
    webhook_min_severity: Severity = "high"
    webhook_min_score: float | None = Field(None, ge=0, le=1)
    webhook_per_minute: PositiveInt = 20
    webhooks: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Receiver] = {}

    log_format: Annotated[Literal["text", "json"], _ANY_CASE] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = "info"
    access_log: bool = False

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: dict[str, object]) -> dict[str, object]:
        """Unlike `env_ignore_empty`, this lets an empty variable cancel a line of `.env`."""
        return {name: value for name, value in given.items() if str(value).strip()}

    @model_validator(mode="before")
    @classmethod
    def _keep_the_demo_apart(cls, given: dict[str, object]) -> dict[str, object]:
        is_demo = TypeAdapter(bool).validate_python(given.get("demo") or False)
        return {
            name: value for name, value in given.items() if not (is_demo and name in UNSET_IN_DEMO)
        }

    @field_validator("redis_sentinels")
    @classmethod
    def _need_a_primary(cls, sentinels: Sequence[SecretStr], info: ValidationInfo) -> object:
        if sentinels and not info.data.get("redis_url"):
            raise ValueError(f"needs {PREFIX}REDIS_URL, with the primary's name as its host")
        return sentinels

    @field_validator("timezone", mode="before")
    @classmethod
    def _find_zone(cls, name: object) -> object:
        if not isinstance(name, str):
            return name
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in zones:
            raise ValueError(f"{name!r} is not a time zone like Europe/Berlin")
        return zones[name.lower()]

    @field_validator("retrain_cron")
    @classmethod
    def _check_cron(cls, expression: str) -> str:
        try:
            CronSim(expression, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"is not a cron expression like '0 2 * * *' ({error})") from None
        return expression


def load_settings(**given: Any) -> Settings:
    """Read the environment. A bad setting is reported by name, never by value."""
    try:
        _refuse_misspellings()
        return Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        name = PREFIX + "__".join(step for step in first["loc"] if isinstance(step, str)).upper()
        raise UserError(f"{name}: {first['msg'].removeprefix('Value error, ')}") from None
    except UnicodeDecodeError:
        raise UserError(".env is not UTF-8 text") from None


def _refuse_misspellings() -> None:
    """Refuse near misses only: Kubernetes, for one, adds URLSIFT_* variables of its own."""
    env_file = Settings.model_config["env_file"]
    given = [*os.environ, *(dotenv_values(str(env_file), encoding="utf-8-sig") if env_file else ())]
    known = [name.upper() for name in Settings.model_fields]
    for name in (n.upper().removeprefix(PREFIX) for n in given if n.upper().startswith(PREFIX)):
        if name.partition("__")[0] not in known and (
            close := get_close_matches(name, known, 1, cutoff=0.85)
        ):
            raise UserError(f"{PREFIX}{name} is not a setting; did you mean {PREFIX}{close[0]}?")
