import pytest

HEAD = "from hypothesis import strategies as st\nfrom harness.search.strategies import *\n\n"


@pytest.fixture(scope="session")
def strategies():
    """Writes a family's strategies into the catalogue `mine/` of a folder, and returns the catalogue."""

    def write(folder, family, text):
        path = folder / "mine" / "_search" / f"{family}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(HEAD + text)
        return folder / "mine"

    return write
