"""`urlsift status`, `urlsift retrain` and `urlsift models`."""

import json
import time
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from urlsift.service.cli.progress import note
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable

if TYPE_CHECKING:
    from urlsift.service.jobs.client import ServiceClient
    from urlsift.service.storage.redis.training.models import History
    from urlsift.service.storage.redis.training.trainings import Run

POLL_SECONDS = 1.0
PATIENCE_SECONDS = 60  # for a service that restarts, or a worker that has yet to start

commands = typer.Typer()
models = typer.Typer()
commands.add_typer(models, name="models")

Version = Annotated[str, typer.Argument(help="As `urlsift models` lists it, such as v3.")]
RoutineId = Annotated[str, typer.Argument(metavar="ID", help="As `urlsift models` lists it.")]


@commands.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print all of `GET /models`.")] = False,
) -> None:
    """Say which model is active, what has been gathered, and what happens next."""
    with running_service() as service:
        answer = service.get("/models")
    if as_json:
        print(json.dumps(answer, indent=2))
    else:
        print(*map(printable, answer["training"]["summary"]), sep="\n")


@commands.command()
def retrain(
    wait: Annotated[bool, typer.Option(help="Wait, and fail unless a version passes.")] = True,
) -> None:
    """Train now, on the newest traffic, known attacks and verdicts."""
    from rich.console import Console

    with running_service() as service:
        run_id = service.post("/models/train")["run"]
        if not wait:
            print("Asked for a training; `urlsift status` shows how it goes.")
            return
        with Console(stderr=True).status("Training (Ctrl-C leaves it running)"):
            run = _await_run(service, run_id)
        card = _history(service).card_of_run(run_id)
    sentence = printable(f"The training {run.describe()}")
    if run.outcome not in ("published", "held"):
        raise UserError(sentence)
    print(sentence)
    for warning in card.warnings if card else []:
        note(f"Warning: {printable(warning)}")


@models.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    """List the model's versions, inspect one, roll back, and refuse a routine."""
    if context.invoked_subcommand is None:
        list_models()


@models.command("list")
def list_models() -> None:
    """Show the versions that are kept, newest first, and where the active one excuses a kind."""
    from urlsift.service.findings.site.routines import Routine
    from urlsift.service.reports.terminal.models import routine_lines, version_lines

    with running_service() as service:
        history, listed = _history(service), service.get("/models")["routines"]
    routines = [Routine.model_validate(routine) for routine in listed]
    print(*version_lines(history), *routine_lines(routines), sep="\n")


@models.command()
def show(version: Version) -> None:
    """Show a version's card: what it learned from, and how it did at the gate."""
    from urlsift.service.reports.terminal.models import card_lines
    from urlsift.service.storage.redis.training.models import STARTER, UnknownVersionError

    with running_service() as service:
        card = _history(service).card(version)
    if card:
        print(*card_lines(card), sep="\n")
    elif version == STARTER:
        print("The starter model learned from the built-in examples alone.")
    else:
        raise UnknownVersionError(version)


@models.command()
def rollback() -> None:
    """Go back to the version before the active one, and hold it."""
    with running_service() as service:
        previous = _history(service).previous()
    if previous is None:
        raise UserError("the starter model is active, and nothing comes before it")
    activate(previous)


@models.command()
def activate(
    version: Version,
    hold: Annotated[
        bool | None,
        typer.Option(help="Keep it through trainings. By default, all but the newest are held."),
    ] = None,
) -> None:
    """Score with a version, even one that was refused, or with `starter`."""
    with running_service() as service:
        path = f"/models/{quote(version, safe='', errors='replace')}/activate"
        state = service.post(path, hold=hold)
    until = "you run `urlsift models release`" if state["held"] else "a training replaces it"
    print(f"{state['active']} is active until {until}.")


@models.command()
def release() -> None:
    """Lift the hold of a rollback."""
    with running_service() as service:
        state = service.delete("/models/hold")
    print(f"{state['active']} is active until a training replaces it.")


@models.command()
def refuse(routine: RoutineId) -> None:
    """Flag again what a routine excuses, in every version from now on."""
    _change_refusal("PUT", routine)
    print(f"Refused {routine}. It is gone once the training that this starts is active.")


@models.command()
def allow(routine: RoutineId) -> None:
    """Take back the refusal of a routine."""
    _change_refusal("DELETE", routine)
    print(f"Allowed {routine}. If it is still earned, the training that this starts has it.")


def _change_refusal(method: str, routine: str) -> None:
    with running_service() as service:
        service.request(
            method, f"/models/routines/{quote(routine, safe='', errors='replace')}/refusal"
        )


def _history(service: "ServiceClient") -> "History":
    from urlsift.service.storage.redis.training.models import History, ModelCard

    answer = service.get("/models")
    cards = [ModelCard.model_validate(item) for item in answer["items"]]
    return History(answer["active"], answer["held"], cards, answer["best"])


def _await_run(service: "ServiceClient", run_id: str) -> "Run":
    from urlsift.service.jobs.client import ServiceUnavailableError
    from urlsift.service.storage.redis.training.trainings import Run

    last_sign_of_work = time.monotonic()
    while time.monotonic() < last_sign_of_work + PATIENCE_SECONDS:
        time.sleep(POLL_SECONDS)
        try:
            training = service.get("/models")["training"]
        except ServiceUnavailableError:
            continue
        for run in training["runs"]:
            if run["id"] == run_id:
                return Run.model_validate(run)
        if training["running"] and training["worker_alive"]:
            last_sign_of_work = time.monotonic()
    raise UserError("no worker is taking up the training, which stays due; see `urlsift status`")
