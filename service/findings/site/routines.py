"""Routines: the places where a model excuses a kind of attack, as people are told of them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from urlsift.service.core.text import counted

_PLACES = {
    "path": "paths",
    "key": "the names of parameters",
    "user_agent": "the User-Agent",
    "referer": "the Referer",
}


class Refusal(BaseModel):
    by: str
    at: datetime


class Routine(BaseModel):
    """A key group in which some kinds are not flagged. Its texts come from requests."""

    id: str = Field(description="The same from one training to the next.")
    host: str | None
    path: str | None = Field(description="A template, or null for any path.")
    part: str
    name: str | None
    one_text: bool = Field(False, description="Only the text in `example` is excused.")
    kinds: list[str]
    grounds: Literal["clients", "monitor", "verdict"]
    clients: int
    days: int
    example: str | None = None
    in_use: bool = Field(True, description="The active model has it.")
    refused: Refusal | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        place = _PLACES.get(self.part) or f"`{self.name}`"
        target = self.example if self.one_text else self.path
        address = f"{self.host or ''}{target or ''}"
        reason = {
            "clients": f"{counted(self.clients, 'client')} sent it on {counted(self.days, 'day')}",
            "monitor": f"a monitor has polled it on {counted(self.days, 'day')}",
            "verdict": "an analyst called it benign",
        }[self.grounds]
        at = f" at `{address}`" if address else ""
        what, kinds = "One text that" if self.one_text else "What", " or ".join(self.kinds)
        return f"{what} looks like {kinds} is routine in {place}{at}: {reason}."


def routines_of(detector_card: Mapping[str, Any]) -> list[Routine]:
    return [Routine.model_validate(routine) for routine in detector_card.get("routines", ())]
