"""Starting one of urlsift's own modules as a child process."""

import os
import sys
from collections.abc import Mapping, Sequence

from urlsift.featurizer.kernels.cache import cache_folder
from urlsift.service.core.processes import GuardedProcess


def child_environment() -> dict[str, str]:
    # glibc otherwise keeps the freed memory of each thread apart, so a process creeps upwards.
    # Under a read-only home each process would pick a temporary cache of its own.
    return {"MALLOC_ARENA_MAX": "2", **os.environ, "URLSIFT_CACHE_DIR": str(cache_folder())}


def start_module(
    arguments: Sequence[str], env: Mapping[str, str], pass_fds: Sequence[int] = ()
) -> GuardedProcess:
    module, *rest = arguments
    # -P keeps the working folder off the path, where a stray file could shadow a library.
    command = [sys.executable, "-P", "-m", f"urlsift.service.{module}", *rest]
    return GuardedProcess(command, env=env, pass_fds=pass_fds)
