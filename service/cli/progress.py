"""The terminal during long work: progress and notes on standard error, results on its output."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.text import Text

    from urlsift.service.logs import Tally


@contextmanager
def reading(
    verb: str, paths: Sequence[Path], *, bar: bool = True, notes: bool = True
) -> Iterator["Tally"]:
    """Yield a tally for reading `paths`, show its progress, and then tell what was skipped."""
    from urlsift.service.logs import Tally, total_bytes

    tally, total = Tally(), total_bytes(paths)
    with working(verb, total, lambda: (tally.bytes_done, f"{tally.requests:,} requests"), bar=bar):
        yield tally
    for line in tally.notes() if notes else ():
        note(line)


@contextmanager
def working(
    verb: str,
    total: int | None = None,
    status: Callable[[], tuple[int, str]] = lambda: (0, ""),
    *,
    bar: bool = True,
) -> Iterator[None]:
    """Show a bar on a terminal. `status` says how much of `total` is done, and in words."""
    if not (bar and sys.stderr.isatty()):
        yield
        return

    from rich.console import Console
    from rich.live import Live
    from rich.progress import Progress, TimeElapsedColumn

    progress = Progress(
        *Progress.get_default_columns(), TimeElapsedColumn(), "{task.fields[words]}"
    )
    task = progress.add_task(verb, total=total, words="")

    def updated() -> Progress:
        done, words = status()
        progress.update(task, completed=done, words=words)
        return progress

    console = Console(stderr=True)
    with Live(console=console, get_renderable=updated, transient=True, redirect_stdout=False):
        yield


@contextmanager
def explaining_compilation() -> Iterator[None]:
    """If a kernel turns out not to be in the cache, say why there is a wait, and shorten it."""
    from numba.core import event

    from urlsift.featurizer.kernels.cache import cache_folder
    from urlsift.service.cli.warmup import warming

    class Announcer(event.Listener):  # type: ignore[misc]  # numba ships no types
        has_told = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_told:
                self.has_told = True
                note(f"First use: compiling code into {cache_folder()}. Allow half a minute.")
                helpers.enter_context(warming("masking", "exploits", "findings", "writers"))

        def on_end(self, _: event.Event) -> None:
            pass

    with ExitStack() as helpers, event.install_listener("numba:compile", Announcer()):
        yield


def note(line: str) -> None:
    print(line, file=sys.stderr)


def write_lines(lines: Iterable["Text | str"]) -> None:
    """Write styled lines as the result, with their styles only on a terminal."""
    from rich.console import Console

    console = Console(soft_wrap=True)
    with console.capture() as captured:
        console.print(*lines, sep="\n")
    write_result(captured.get().encode(sys.stdout.encoding, "backslashreplace"))


def write_result(data: bytes | memoryview) -> None:
    """Write to standard output, and end quietly if its reader has left, as `head` does."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit
        raise typer.Exit from None
