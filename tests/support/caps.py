import gc
import multiprocessing
import resource

import psutil

CPU_SECONDS = 3
MORE_BYTES = 128 << 20


def capped(check):
    """Whether `check` passes in a copy of this process that has little CPU time, and little more memory."""

    def child():
        gc.freeze()  # or it would pay for looking through all that earlier tests have left
        room = psutil.Process().memory_info().vms + MORE_BYTES
        for limit, most in (resource.RLIMIT_AS, room), (resource.RLIMIT_CPU, CPU_SECONDS), (resource.RLIMIT_CORE, 0):
            resource.setrlimit(limit, (most, most))
        check()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(timeout=300)
    process.kill()
    return process.exitcode == 0
