"""Running the examples of a page. `tests/docs/test_examples.py` has the rules."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from rig.process import Process

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def run(command, folder, env):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with Process(command, os.devnull, cwd=folder, env=env, text=True, **streams) as process:
        output = process.communicate(timeout=100)[0]
    assert process.returncode == 0, f"{command} failed:\n{output}"
    return output


def steady(text):
    """Without what differs from run to run: ages, and the column widths that follow from them."""
    return " ".join(re.sub(r"just now|\d+s ago", "AGE", text).split())


def follow(page, folder, env, python, tenure):
    script, files = [], []
    for block in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", block):
            (folder / named[1]).write_text(block)
            files.append(named[1])
        else:
            script.append(block)
    imports = "".join(f"import {name.removesuffix('.py')}\n" for name in files)
    (folder / "example.py").write_text("\n".join(script))
    for arguments in (["-c", imports], ["example.py"]):
        run([python, *arguments], folder, env)
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        line, _, expected = step.partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        if program == "tenure" or (program == "python" and arguments[0] in files):
            command = tenure if program == "tenure" else [python]
            assert steady(expected) in steady(run([*command, *arguments], folder, env))
