"""Finding an app by name, and naming an app so that another process can find it."""

import importlib
import sys
import traceback
from functools import reduce
from pathlib import Path

from tenure.api.app import App
from tenure.api.declare import importable_as, module_name
from tenure.errors import ConfigurationError


def load_app(target: str) -> App:
    """Import "package.module:app" from the current directory. A file's path works too, and so does
    a module alone if it has just one app."""
    source, _, attribute = target.strip().partition(":")
    name, folder = source.strip(), Path.cwd()
    if name.endswith(".py") or "/" in name:
        file = Path(name.removesuffix(".py") + ".py")
        if not file.is_file():
            raise ConfigurationError(f"Cannot load the app {target!r}: there is no file {file}.")
        folder, name = importable_as(file)
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(name)
    except Exception as error:
        missing = error.name or "" if isinstance(error, ModuleNotFoundError) else ""
        if missing == name and "." in name and not attribute and name.rpartition(".")[0] in sys.modules:
            return load_app(":".join(name.rsplit(".", 1)))
        if not name or (missing and f"{name}.".startswith(f"{missing}.")):
            raise ConfigurationError(
                f"Cannot load the app {target!r}: there is no module {name!r} in {folder} or on the path."
            ) from None
        raise ConfigurationError(f"Cannot load the app {target!r}: {_failure(error)}") from error
    apps = {value: key for key, value in vars(module).items() if isinstance(value, App)}
    if not attribute and len(apps) == 1:
        return next(iter(apps))
    found = reduce(lambda owner, part: getattr(owner, part, None), attribute.strip().split("."), module)  # type: ignore[arg-type, return-value]
    if not isinstance(found, App):
        hint = " or ".join(f"{source}:{key}" for key in apps.values())
        raise ConfigurationError(
            f"{target!r} is not a tenure.App. " + (f"Try {hint}." if hint else f"The module {name} has none.")
        )
    return found


def _failure(error: Exception) -> str:
    """The error, and the last line of the user's own code that led to it."""
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((ours, "<")) and "importlib" not in f.filename]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"


def locate(app: App) -> list[str]:
    """The target that `load_app` finds this app by, and then the modules that declare its tasks."""
    modules = sorted({module_name(task.declaration.function.__module__) for task in app.tasks.values()})
    if location := getattr(app, "location", None):  # an app that needs more than an import knows the way
        return [location, *modules]
    for name, module in sorted(sys.modules.items(), key=lambda pair: pair[0] == "__main__"):
        for attribute, value in list(getattr(module, "__dict__", {}).items()):
            if value is app and module_name(name) != "__main__":
                if name == "__main__" and not module.__spec__:
                    name = str(Path(module.__file__ or "").absolute())
                return [f"{module_name(name)}:{attribute}", *modules]
    raise ConfigurationError(
        "To run handlers in child processes, the app must be a variable at the top level of a module."
    )
