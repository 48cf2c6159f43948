"""The FastAPI application: every router, behind the same middleware and error handling."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.responses import JSONResponse

from urlsift.service.api.auth import require_ingest
from urlsift.service.api.context import Context
from urlsift.service.api.errors import handle_errors, problems
from urlsift.service.api.middleware import Edge
from urlsift.service.api.routes import (
    attacks,
    blocklist,
    check,
    daily,
    explain,
    exploits,
    export,
    feed,
    followup,
    health,
    ingest,
    metrics,
    models,
    page,
    review,
    rules,
    score,
    session,
    story,
    tokens,
)
from urlsift.service.core.settings import Settings

# Routes are tried in this order: the busiest first, and fixed paths before `/review/{id}`.
GUARDED = (
    *(score, check, ingest),
    *(export, blocklist, feed, explain, review, daily, followup, story),
    *(rules, exploits, attacks, models, tokens, session, metrics),
)
OPEN = (health, page)


def create_app(settings: Settings) -> FastAPI:
    """Connect to Redis, load the active model, and return the application."""
    context = Context(settings)
    app = FastAPI(
        title="urlsift",
        summary="Finds web attacks in request URLs.",
        version=version("urlsift"),
        lifespan=lambda _: context.running(),
        openapi_url=None,  # served below, with a token; the page serves the docs
        # OpenTelemetry's spans would carry query strings, and checking for it slows each request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.context = context
    app.add_middleware(Edge, context=context)
    handle_errors(app)
    for module in GUARDED:
        app.include_router(module.router, responses=problems(400, 401, 403, 413, 422, 503))
    for module in OPEN:
        app.include_router(module.router)

    @app.get("/openapi.json", include_in_schema=False, dependencies=[Depends(require_ingest)])
    async def schema() -> JSONResponse:
        return JSONResponse(app.openapi())

    return app
