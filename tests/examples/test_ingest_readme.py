import re
import shlex

import pytest


@pytest.mark.backends("sqlite")
def test_the_commands_of_the_readme_print_what_it_shows(example, monkeypatch):
    folder = example.samples.parent
    monkeypatch.chdir(folder.parent)
    (session,) = re.findall(r"```console\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    for command, shown in re.findall(r"\$ (.*)\n([^$]*)", session):
        words = shlex.split(command)
        if words[0] == "tenure":
            assert example.project.cli(*words[1:]).returncode == 0
        else:
            printed = example.cli(*words[3:])
            assert [line for line in shown.splitlines() if line not in printed] == []
