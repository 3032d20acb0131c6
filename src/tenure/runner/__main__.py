"""A runner in a process of its own. `tenure.worker.hosts` starts it."""

import ctypes
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
import time
from functools import partial

from tenure import wire
from tenure.api.loading import load_app
from tenure.errors import TenureError
from tenure.runner import console
from tenure.runner.runner import run_loop

_PR_SET_PDEATHSIG = 1


def _die_with(engine: int) -> None:
    def watch() -> None:
        while os.getppid() == engine:
            time.sleep(0.2)
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # works even while the GIL is held
        if os.getppid() != engine:
            os._exit(1)
    else:
        threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    settings = json.loads(os.environ.pop("TENURE_RUNNER"))
    _die_with(settings["engine"])
    # A signal to the whole group is the engine's to act on. It was blocked until now. A handler
    # that does nothing, unlike SIG_IGN, is not inherited by the programs that jobs start.
    for number in signal.SIGTERM, signal.SIGINT:
        # A fork does inherit it, and `multiprocessing` would wait for ever for a child that it terminated.
        usual = signal.signal(number, lambda *_: None)
        os.register_at_fork(after_in_child=partial(signal.signal, number, usual))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})
    link = socket.socket(fileno=settings["link"])
    link.set_inheritable(False)
    sys.path[:] = settings["path"]
    try:
        target, *modules = settings["app"]
        app = load_app(target)
        for module in modules:
            importlib.import_module(module)
    except (TenureError, ImportError) as error:
        link.sendall(wire.frame(wire.Ready(str(error))))
        return
    if settings["logs"]:
        console.configure(*settings["logs"])
    gc.freeze()
    run_loop(app, link)


main()
