"""`urlsift alerts`: trying out the receivers."""

from typing import Annotated

import typer

from urlsift.service.core.errors import UserError

commands = typer.Typer()
alerts = typer.Typer(help="Try out the receivers of alerts.", no_args_is_help=True)
commands.add_typer(alerts, name="alerts")


@alerts.command("test")
def send_test(
    name: Annotated[str | None, typer.Argument(help="One receiver.", show_default="all")] = None,
) -> None:
    """Send a test alert, with the settings of this shell. Needs no server."""
    from urlsift.service.core.settings import load_settings
    from urlsift.service.jobs.webhook.announcer import receivers
    from urlsift.service.jobs.webhook.trial import send_test_alert

    settings = load_settings()
    known = receivers(settings)
    if not known:
        raise UserError("there is no receiver: set URLSIFT_WEBHOOK_URL")
    if name and name.lower() not in known:
        raise UserError(f"{name!r} is not one of the receivers {', '.join(known)}")
    failed = []
    for one in [name.lower()] if name else known:
        if failure := send_test_alert(settings, known[one]):
            failed.append(f"{one} ({failure.cause})")
        else:
            print(f"Sent to {one}, which gets severity {known[one].min_severity} and up.")
    if failed:
        raise UserError(f"the test alert did not reach {', '.join(failed)}")
