"""Verdicts on findings: giving them singly or in bulk, undoing them, and listing them."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator

from urlsift.service.api.auth import Analyst, require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.api.routes.days import Offset, wait_for_worker
from urlsift.service.core.roles import Role
from urlsift.service.findings.explanation import Explanation, explain
from urlsift.service.findings.explanation.highlight import highlight
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.verdicts import Label, Verdict
from urlsift.service.jobs.reviewing.judging import Amended, Judging

MAX_BULK = 1000
MAX_NOTE_CHARACTERS = 2000

router = APIRouter(dependencies=[Depends(require_analyst)])

_Name = Annotated[str, Field(max_length=64)]
_Names = Annotated[list[_Name], Field(max_length=MAX_BULK)]
_Revisions = Annotated[
    dict[_Name, _Name],
    Field(max_length=MAX_BULK, description="By id. A finding that has changed is left alone."),
]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Opinion(_Body):
    verdict: Label
    note: str | None = Field(
        None, max_length=MAX_NOTE_CHARACTERS, description="Null keeps the finding's note."
    )


class NewVerdict(_Opinion):
    revision: _Name | None = Field(None, description="The finding's, as the analyst saw it.")


class NewVerdicts(_Opinion):
    ids: _Names
    revisions: _Revisions = {}


class Undoing(_Body):
    ids: _Names = Field([], description="Withdraw all of the caller's verdicts on these findings.")
    revisions: _Revisions = {}
    entries: _Names = Field([], description="Or withdraw just these entries of their histories.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if len(self.model_fields_set & {"ids", "entries"}) != 1:
            raise ValueError("give either ids or entries")
        return self


class Restoring(_Body):
    entries: _Names


class ExplainedFinding(Finding):
    explanation: Explanation


class GivenVerdict(Verdict):
    finding: ExplainedFinding | None = Field(description="As it is now.")


class Stale(BaseModel):
    detail: str
    finding: ExplainedFinding


class _Findings(BaseModel):
    findings: list[ExplainedFinding] = Field(
        description="Those that were acted on, as they are now."
    )
    changed: list[ExplainedFinding] = Field(description="Those whose revision was out of date.")


class Given(_Findings):
    items: list[Verdict]
    missing: list[str] = Field(description="Ids that no finding has.")


class Undone(_Findings):
    undone: list[str]
    entries: list[str] = Field(description="What `/review/verdicts/restore` takes.")
    missing: list[str] = Field(description="Ids or entries for which there was nothing to do.")
    refused: list[str] = Field(description="Ids whose verdict is somebody else's.")


class ListedVerdict(Verdict):
    decoded: str = Field(description="The URL with its escapes undone.")


class VerdictList(BaseModel):
    total: int
    items: list[ListedVerdict]


class VerdictHistory(BaseModel):
    items: list[Verdict]


async def _judging(context: AppContext, caller: Analyst) -> Judging:
    return Judging(context.reviews, caller.name, is_admin=caller.role == Role.ADMIN)


_Judging = Annotated[Judging, Depends(_judging)]


@router.get("/verdicts")
async def list_verdicts(
    context: AppContext,
    verdict: Label | None = None,
    k: Annotated[int, Query(ge=1, le=MAX_BULK)] = 100,
    offset: Offset = 0,
) -> VerdictList:
    """Every verdict in force, newest first, with the requests that it has matched since."""
    await wait_for_worker(context)
    store = context.reviews.verdicts
    page = await asyncio.to_thread(store.newest_first, verdict, offset=offset, limit=k)
    items = [ListedVerdict(**dict(one), decoded=highlight(one.url, None).before) for one in page]
    return VerdictList(total=await asyncio.to_thread(store.count, verdict), items=items)


@router.post("/verdicts")
def give_verdicts(judging: _Judging, body: NewVerdicts) -> Given:
    """Give several findings the same verdict."""
    done = judging.give(body.ids, body.verdict, body.note, body.revisions)
    return Given(items=done.verdicts, missing=_missing(body.ids, done), **_findings(judging, done))


@router.post("/verdicts/undo")
def undo_verdicts(judging: _Judging, body: Undoing) -> Undone:
    """Take back the caller's own verdicts. What each finding had before is in force again."""
    done = judging.undo(body.entries) if body.entries else judging.clear(body.ids, body.revisions)
    return _undone(judging, body.entries or body.ids, done)


@router.post("/verdicts/restore")
def restore_verdicts(judging: _Judging, body: Restoring) -> Undone:
    """Take back the caller's own undo."""
    return _undone(judging, body.entries, judging.restore(body.entries))


@router.post(
    "/{finding_id}/verdict",
    response_model=GivenVerdict,
    responses=problems(404) | {409: {"model": Stale}},
)
def give_verdict(judging: _Judging, finding_id: str, body: NewVerdict) -> GivenVerdict | Response:
    """Judge what this finding holds now. The verdict acts at once, and teaches the next model."""
    revisions = {} if body.revision is None else {finding_id: body.revision}
    done = judging.give([finding_id], body.verdict, body.note, revisions)
    if done.stale:
        detail = "the finding or its verdict has changed since this revision; look at it again"
        stale = Stale(detail=detail, finding=explained(done.stale[0]))
        return Response(stale.model_dump_json(), 409, media_type="application/json")
    if not done.verdicts:
        raise HTTPException(404, "no finding has this id")
    finding = next(iter(_findings(judging, done)["findings"]), None)
    return GivenVerdict(**dict(done.verdicts[0]), finding=finding)


@router.delete("/{finding_id}/verdict", status_code=204, responses=problems(404, 409))
def undo_verdict(judging: _Judging, finding_id: str) -> None:
    """Take back the caller's own verdicts on a finding, also after its day has expired."""
    done = judging.clear([finding_id], {})
    if done.refused:
        raise HTTPException(409, "this verdict is somebody else's; give your own to overrule it")
    if not done.verdicts:
        raise HTTPException(404, "no finding with this id has a verdict")


@router.get("/{finding_id}/history")
def verdict_history(context: AppContext, finding_id: str) -> VerdictHistory:
    """Every verdict that was given on a finding, newest first, also after its day has expired."""
    return VerdictHistory(items=context.reviews.verdicts.history(finding_id))


def explained(finding: Finding) -> ExplainedFinding:
    return {**finding, "explanation": explain(finding)}


def _undone(judging: Judging, asked: list[str], done: Amended) -> Undone:
    return Undone(
        undone=done.ids,
        entries=[verdict.entry for verdict in done.verdicts],
        missing=_missing(asked, done),
        refused=done.refused,
        **_findings(judging, done),
    )


def _findings(judging: Judging, done: Amended) -> dict[str, Any]:
    now = judging.reviews.find(done.ids + done.refused)
    return {
        "findings": [explained(finding) for _, finding in now],
        "changed": [explained(finding) for finding in done.stale],
    }


def _missing(asked: Iterable[str], done: Amended) -> list[str]:
    answered = {*done.ids, *done.refused, *(finding["id"] for finding in done.stale)}
    return sorted({name for name in asked if name.partition(".")[0] not in answered})
