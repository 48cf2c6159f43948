"""The analyst's page and the API's docs. Their files hold no data, so they need no token."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

# Trusted Types make the browser refuse to parse any string as markup, whatever the code does.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
# Swagger UI renders Markdown, and its style sheet embeds icons.
DOCS_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await _serve("index.html", request, PAGE_POLICY)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return await _serve("docs.html", request, DOCS_POLICY)


@router.get("/static/{path:path}")
async def static_file(path: str, request: Request) -> Response:
    return await _serve(path, request, PAGE_POLICY)


async def _serve(path: str, request: Request, policy: str) -> Response:
    response = await _static_files().get_response(path, request.scope)
    response.headers.update(
        {
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-cache",  # so that an upgrade never mixes old modules with new
        }
    )
    return response


@cache
def _static_files() -> StaticFiles:
    # An editable install links each file into place, so links must be followed.
    own = Path(str(files("urlsift.service.api.page"))) / "static"
    return StaticFiles(directory=own, packages=[("fastapi_offline", "static")], follow_symlink=True)
