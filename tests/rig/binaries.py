"""Install database servers from conda-forge into a cache folder, once per machine."""

import asyncio
import fcntl
import os
import subprocess
import sys
from pathlib import Path


def cache_folder():
    if os.geteuid() == 0:  # PostgreSQL then runs as `nobody`, who cannot read root's home
        return Path("/var/cache/tenure-servers")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenure-servers"


def programs(package, major):
    """Return the `bin` folder of that major version of a package, installing it on first use."""
    prefix = cache_folder() / f"{package}-{major}"
    if not (prefix / "installed").exists():
        # In a process of its own, because the installer's threads would outlive it and upset fork().
        subprocess.run(
            [sys.executable, "-P", __file__, f"{package} {major}.*", prefix], umask=0o022, check=True
        )
    return prefix / "bin"


async def install(spec, prefix):
    import rattler

    cache = prefix.parent
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / "installed").exists():
            return
        print(f"Installing {spec} from conda-forge into {prefix} ...", file=sys.stderr, flush=True)
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
        (prefix / "installed").touch()


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    os._exit(0)  # the installer's native threads can crash an orderly interpreter exit
