"""One input as an .npz, which --inputs takes."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from harness.facts import Feed
from harness.files import digest, write_atomically
from harness.graphs.feeding import loaded


def save(out: Path, folder: str, stem: str, feeds: Mapping[str, Feed]) -> str:
    """Return the file's path within `out`. Its name follows from its content, so it replaces nothing else."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # np.savez refuses an input that is called `file`
        for name, feed in feeds.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, loaded(feed))
    content = digest([(name, feed.identity) for name, feed in feeds.items()])
    path = f"{folder}/{re.sub(r'[^A-Za-z0-9_]+', '-', stem[:60]).strip('-')}-{content[:10]}.npz"
    write_atomically(out / path, buffer.getvalue())
    return path
