"""`urlsift serve`."""

from typing import Annotated

import typer

from urlsift.service.core.errors import UserError

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="API processes.")] = 1,
    demo: Annotated[
        bool, typer.Option("--demo", help="Feed generated traffic, in a data folder of its own.")
    ] = False,
    api_only: Annotated[
        bool, typer.Option("--api-only", help="Leave the worker and Redis to other processes.")
    ] = False,
) -> None:
    """Run the API, the page and the worker, and Redis unless URLSIFT_REDIS_URL is set."""
    from urlsift.service.cli.serving import launch
    from urlsift.service.core.logsetup import configure_logging
    from urlsift.service.core.settings import load_settings

    if demo and api_only:
        raise UserError("--demo needs the worker, so it cannot go with --api-only")
    settings = load_settings()
    configure_logging(settings)
    if api_only:
        launch.serve_api(settings, host=host, port=port, workers=workers)
    else:
        launch.serve(settings, host=host, port=port, workers=workers, demo=demo)
