"""A user's project: modules in a folder, and `tenure` commands that run there."""

import contextlib
import importlib
import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

from rig.process import Process

QUICK = {"--lease": "2s", "--poll-interval": "50ms"}

PRELUDE = """\
import asyncio, os, signal, time
from rig import events
from rig.events import emit
from tenure import App, Permanent, Snooze, current
app = App()
"""


class Project:
    """Write an app, use it in the test, and run real workers on it.

        tasks = project.module('''
            @app.task
            def double(n: int) -> int:
                emit("start", n=n)
                return 2 * n
        ''')
        job = tasks.double.enqueue(21)
        worker = project.worker("--concurrency", 1)
        assert job.result(timeout=20) == 42
        assert worker.stop() == 0

    Every method that starts a process takes `env={...}`, for variables to add or, with None, to remove.
    """

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.modules, self.processes = [], []

    def write(self, source, *, name=None, prelude=True):
        """Write a module, after `PRELUDE`, without importing it. Return its name, by default a unique one.

        Workers use the module that was written last. Writing a name again is a deploy of new code.
        """
        self.name = name or f"tasks_{uuid.uuid4().hex[:8]}"
        text = (PRELUDE if prelude else "") + textwrap.dedent(source)
        (self.folder / f"{self.name}.py").write_text(text, encoding="utf-8")
        for stale in self.folder.glob(f"__pycache__/{self.name}.*"):
            stale.unlink()
        return self.name

    def module(self, source, *, name=None, prelude=True):
        """Write a module as `write` does, import it into the test, and return it."""
        name = self.write(source, name=name, prelude=prelude)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        self.modules.append(importlib.import_module(name))
        return self.modules[-1]

    def worker(self, *options, module=None, url=None, quick=True, env=None):
        """Start `tenure worker` with the `QUICK` options that `options` leave out, and return its `Process`.

        `module` is a module or its name. `url` replaces the database's, for example with a proxy's.
        """
        given = {str(option).partition("=")[0] for option in options}
        defaults = [part for pair in QUICK.items() if quick and pair[0] not in given for part in pair]
        name = getattr(module, "__name__", module) or self.name
        env = {"TENURE_DATABASE_URL": url or self.url, **(env or {})}
        return self.start("-m", "tenure", "worker", "--app", f"{name}:app", *defaults, *options, env=env)

    def start(self, *arguments, env=None):
        """Start `python ARGUMENTS` in the project's folder, and return its `Process`."""
        log = self.folder / f"process-{len(self.processes)}.log"
        self.processes.append(Process([sys.executable, *arguments], log, cwd=self.folder, env=self.env(env)))
        return self.processes[-1]

    def cli(self, *arguments, env=None, input="", timeout=60):
        """Run `tenure ARGUMENTS` to its end, and return the `CompletedProcess`, with text output."""
        command = [sys.executable, "-m", "tenure", *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with Process(command, os.devnull, cwd=self.folder, env=self.env(env), text=True, **pipes) as process:
            stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def env(self, changes=None):
        """The environment of the project's processes. TENURE_APP names the module that was written last."""
        path = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(path), "PYTHONUNBUFFERED": "1"}
        if hasattr(self, "name"):
            env["TENURE_APP"] = f"{self.name}:app"
        return {key: str(value) for key, value in (env | (changes or {})).items() if value is not None}

    def close(self):
        with contextlib.ExitStack() as stack:  # runs every step, last first, even if one raises
            for module in self.modules:
                sys.modules.pop(module.__name__, None)
                if hasattr(module, "app"):
                    stack.callback(module.app.close)
            for process in self.processes:
                stack.callback(process.close)
