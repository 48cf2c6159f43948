"""Running a command in a process that is forked from one which has imported the libraries.

Importing them takes longer than most commands do. Nothing of urlsift is imported before the fork.
"""

import multiprocessing
import os
import runpy
import sys
from contextlib import suppress
from pathlib import Path

OUTPUTS = ("stdout", "stderr")
LIBRARIES = (
    *(
        "httpx",
        "jinja2",
        "numba.cpython.numbers",
        "numba.np.arraymath",
        "pandas",
        "pyarrow.compute",
    ),
    *("pyarrow.parquet", "pydantic_settings", "redis.asyncio", "sklearn.ensemble", "typer"),
)

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(list(LIBRARIES))


def run_forked(arguments, env, cwd, folder, text):
    """Pipe `text` to `urlsift`, leave its `OUTPUTS` in `folder`, and return the code."""
    reader, writer = _processes.Pipe(duplex=False)
    process = _processes.Process(target=_main, args=(arguments, env, cwd, folder, reader))
    process.start()
    reader.close()
    try:
        with writer, suppress(BrokenPipeError), os.fdopen(os.dup(writer.fileno()), "w") as pipe:
            pipe.write(text)
        process.join()
        return process.exitcode
    finally:
        process.kill()
        process.join()


def _main(arguments, env, cwd, folder, reader):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.dup2(reader.fileno(), 0)
    for number, name in enumerate(OUTPUTS, 1):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    sys.stdin, sys.argv = os.fdopen(0), ["urlsift", *arguments]
    runpy.run_module("urlsift.service.cli", run_name="__main__")
