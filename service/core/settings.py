"""Every setting of the service, read once from `URLSIFT_*` variables or a `.env` file."""

import os
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    DirectoryPath,
    Field,
    IPvAnyNetwork,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from urlsift.service.core.errors import UserError

PREFIX = "URLSIFT_"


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


class Settings(BaseSettings):
    """docs/settings.md describes each of these."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        extra="ignore",
        frozen=True,
    )

    data_dir: AbsolutePath = Field(default_factory=_default_data_dir)
    redis_url: Annotated[SecretStr, _url_with_scheme("redis", "rediss", "unix")] | None = None
    redis_password: SecretStr | None = None
    key_prefix: str = Field("urlsift", pattern=r"^[\w.-]+$")  # so none lies inside another
    token: SecretStr | None = None
    url: Annotated[str, _HTTP] | None = None

    timezone: ZoneInfo = ZoneInfo("UTC")
    queue_size: PositiveInt = 1000
    queue_days: PositiveInt = 90
    stream_max_bytes: ByteSize = Field(ByteSize(256 * 2**20), gt=0)
    archive_url: str | None = None
    archive_days: PositiveInt = 90

    retrain_cron: str = "0 2 * * *"
    preset: Literal["default", "paper"] = "default"
    training_days: PositiveInt = 30
    examples_dir: DirectoryPath | None = None
    dask_scheduler: str | None = None

    check_block: bool = False
    check_record: bool = False
    trusted_proxies: Networks = Field("127.0.0.0/8,::1", validate_default=True)

    webhook_url: Annotated[SecretStr, _HTTP] | None = None
    webhook_format: Literal["json", "slack"] = "json"
    webhook_min_score: float | None = Field(None, ge=0, le=1)
    webhook_per_minute: PositiveInt = 20

    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = False

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: dict[str, object]) -> dict[str, object]:
        """Unlike `env_ignore_empty`, this lets an empty variable cancel a line of `.env`."""
        return {name: value for name, value in given.items() if str(value).strip()}

    @field_validator("preset", "webhook_format", "log_format", "log_level", mode="before")
    @classmethod
    def _ignore_case(cls, choice: str) -> str:
        return choice.lower()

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


def load_settings() -> Settings:
    """Read the environment. A bad setting is reported by name, never by value."""
    try:
        _refuse_misspellings()
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        name = PREFIX + str(first["loc"][0]).upper()
        raise UserError(f"{name}: {first['msg'].removeprefix('Value error, ')}") from None
    except UnicodeDecodeError:
        raise UserError(".env is not UTF-8 text") from None


def _refuse_misspellings() -> None:
    """Refuse near misses only: Kubernetes, for one, adds URLSIFT_* variables of its own."""
    env_file = Settings.model_config["env_file"]
    given = [*os.environ, *(dotenv_values(str(env_file), encoding="utf-8-sig") if env_file else ())]
    known = [name.upper() for name in Settings.model_fields]
    for name in (n.upper().removeprefix(PREFIX) for n in given if n.upper().startswith(PREFIX)):
        if name not in known and (close := get_close_matches(name, known, 1, cutoff=0.85)):
            raise UserError(f"{PREFIX}{name} is not a setting; did you mean {PREFIX}{close[0]}?")
