"""Listing the model's versions, retraining, rolling back, and refusing routines."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, Field

from urlsift.models import ModelError
from urlsift.service.api.auth import Analyst, require_admin, require_analyst
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.errors import problems
from urlsift.service.core.errors import UserError
from urlsift.service.findings.site.routines import Routine
from urlsift.service.jobs.nightly.status import TrainingStatus, read_status
from urlsift.service.storage.redis.traffic.progress import catch_up
from urlsift.service.storage.redis.training.models import ModelCard, UnknownVersionError
from urlsift.service.storage.redis.training.routines import RoutineStore
from urlsift.service.storage.redis.training.trainings import TrainingLog, TrainingState

router = APIRouter(prefix="/models", tags=["models"])
ADMIN = [Depends(require_admin)]


class ActiveModel(BaseModel):
    active: str = Field(description="A version, or `starter` for the built-in model.")
    held: bool = Field(description="While true, new versions are stored but not activated.")


class ModelList(ActiveModel):
    best: str = Field(description="The version that the gate compares with, beside the starter.")
    items: list[ModelCard] = Field(description="Newest first.")
    routines: list[Routine] = Field(description="The active version's, and the refused ones.")
    training: TrainingStatus


class RequestedTraining(BaseModel):
    run: str = Field(description="Appears in `training.runs` of `GET /models` when it is over.")


@router.get("", dependencies=[Depends(require_analyst)])
async def list_models(context: AppContext) -> ModelList:
    """List the versions with their cards, what has been gathered, and what happens next."""
    await catch_up(context.redis, context.keys)
    history, status = await asyncio.to_thread(read_status, context.settings, context.blocking_redis)
    await context.refresh()  # so that this scorer, at least, uses the version that it names
    if context.active.problem:
        status.summary.insert(1, f"But {context.active.problem}; {context.model.version} scores.")
    return ModelList(
        active=history.active,
        held=history.held,
        best=history.best,
        items=history.cards,
        routines=await asyncio.to_thread(_routines(context).listed, history.routines()),
        training=status,
    )


@router.post("/train", status_code=202, dependencies=ADMIN)
async def request_training(context: AppContext) -> RequestedTraining:
    """Have a worker train now, or after the training that is running."""
    trainings = TrainingLog(context.blocking_redis, context.keys)
    return RequestedTraining(run=await asyncio.to_thread(trainings.update, TrainingState.request))


@router.post("/{version}/activate", dependencies=ADMIN, responses=problems(404, 409))
async def activate_model(
    version: str,
    context: AppContext,
    hold: Annotated[
        bool | None, Query(description="By default, every version but the newest is held.")
    ] = None,
) -> ActiveModel:
    """Score with this version. A rollback holds until `DELETE /models/hold`."""
    try:
        await asyncio.to_thread(context.registry.detector, version)
        await asyncio.to_thread(context.registry.activate, version, hold=hold)
    except UnknownVersionError as error:
        raise HTTPException(404, str(error)) from None
    except ModelError as error:
        raise HTTPException(409, f"{version} cannot be loaded: {error}") from None
    await context.refresh()
    return await _active_model(context)


@router.delete("/hold", dependencies=ADMIN)
async def release_hold(context: AppContext) -> ActiveModel:
    """Let the next training replace the active version again."""
    await asyncio.to_thread(context.registry.release)
    return await _active_model(context)


@router.put("/routines/{routine_id}/refusal", responses=problems(404))
async def refuse_routine(
    routine_id: str, context: AppContext, caller: Analyst
) -> RequestedTraining:
    """Flag again what this routine excuses, from the training that this starts."""
    in_use = (await asyncio.to_thread(context.registry.history)).routines()
    try:
        await asyncio.to_thread(_routines(context).refuse, routine_id, in_use, by=caller.name)
    except UserError as error:
        raise HTTPException(404, str(error)) from None
    return await request_training(context)


@router.delete(
    "/routines/{routine_id}/refusal",
    dependencies=[Depends(require_analyst)],
    responses=problems(404),
)
async def allow_routine(routine_id: str, context: AppContext) -> RequestedTraining:
    """Take a refusal back, and start a training."""
    try:
        await asyncio.to_thread(_routines(context).allow, routine_id)
    except UserError as error:
        raise HTTPException(404, str(error)) from None
    return await request_training(context)


def _routines(context: Context) -> RoutineStore:
    return RoutineStore(context.blocking_redis, context.keys)


async def _active_model(context: Context) -> ActiveModel:
    history = await asyncio.to_thread(context.registry.history)
    return ActiveModel(active=history.active, held=history.held)
