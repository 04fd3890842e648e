"""Find the address of this project's repository, in what the installer recorded."""

import json
import os
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

DISTRIBUTION = "torch-onnx-harness"


def project_url() -> str | None:
    """Return the repository that the harness was installed from, or None if that is not known to have a web page."""
    try:
        origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = str(origin.get("url", ""))
    if "dir_info" in origin:
        url = _github_repository(Path(url2pathname(urlsplit(url).path)))
    elif origin.get("vcs_info", {}).get("vcs") != "git":
        return None
    parts = urlsplit(url)
    # An address with a user's name or token is private.
    return url.removesuffix(".git") if parts.scheme == "https" and "@" not in parts.netloc else None


def _github_repository(source: Path) -> str:
    """Return the repository of this workflow if the harness is that repository. In a user's gate, it is not."""
    workspace, server, name = (os.environ.get(f"GITHUB_{key}") for key in ("WORKSPACE", "SERVER_URL", "REPOSITORY"))
    if not (workspace and server and name) or Path(workspace).resolve() != source.resolve():
        return ""
    return f"{server}/{name}"
