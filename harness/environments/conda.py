"""Install programs from conda-forge into a folder, without root and without changing the machine."""

import asyncio
import datetime
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.errors import BrokenEnvironmentError
from harness.home import home

CHANNEL = "conda-forge"


def install(specs: Sequence[str], prefix: Path, as_of: datetime.date, platform: str | None = None) -> dict[str, str]:
    """Take all packages as they stood on that date, and return the versions of those that were named.

    `platform` is conda's name for another kind of machine.
    """
    try:
        with ThreadPoolExecutor(1) as thread:  # this one may run a loop already, as in a notebook
            versions = thread.submit(asyncio.run, _install(specs, prefix, as_of, platform)).result()
    except Exception as error:  # rattler's errors have no common base
        raise BrokenEnvironmentError(f"cannot install {', '.join(specs)} from {CHANNEL}: {error}") from error
    return {name: versions[name] for name in (spec.split()[0] for spec in specs)}


async def _install(specs: Sequence[str], prefix: Path, as_of: datetime.date, platform: str | None) -> dict[str, str]:
    import rattler

    cache, subdir = home() / "conda", rattler.Subdir(platform) if platform else rattler.Subdir.current()
    records = await rattler.solve(
        [CHANNEL],
        specs,
        gateway=rattler.Gateway(cache_dir=cache),
        platforms=[subdir, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
        exclude_newer=datetime.datetime.combine(as_of, datetime.time.max, datetime.timezone.utc),
    )
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", platform=subdir, execute_link_scripts=False, show_progress=False
    )
    return {record.name.normalized: str(record.version) for record in records}
