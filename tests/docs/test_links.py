"""Every link between the project's files leads somewhere, and every page can be reached."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, Page


def target_of(link, page):
    """Return the file that a link leads to, or None if it leaves the project."""
    parts = urlsplit(link)
    if parts.scheme or parts.netloc:
        return None
    return (page.path.parent / unquote(parts.path)).resolve() if parts.path else page.path


def is_dead(link, page):
    target, anchor = target_of(link, page), unquote(urlsplit(link).fragment)
    if target is None:
        return False
    if not target.exists():
        return True
    return bool(anchor) and (target.suffix != ".md" or anchor not in Page(target).anchors)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in page.links if is_dead(link, page)] == []


def test_dead_links_are_found_in_text_tables_and_pictures(tmp_path):
    (tmp_path / "other page.md").write_text("# What `--out` replaces?\n\n## Twice\n\n## Twice\n\n```\n# Code\n```\n")
    (tmp_path / "page.md").write_text(
        "# Top\n\n[a](other%20page.md#what---out-replaces) [b](<other page.md#twice-1>) [c](#top)\n"
        "[d](https://example.com/#gone) `[e](in-code.md)` [f](#gone) ![g](gone.png) [h][named]\n\n"
        "| table |\n|---|\n| [i](other%20page.md#code) |\n\n[named]: gone.md\n"
    )
    page = Page(tmp_path / "page.md")
    dead = [link for link in page.links if is_dead(link, page)]
    assert dead == ["#gone", "gone.png", "gone.md", "other%20page.md#code"]


def test_the_readme_links_to_every_page_of_the_manual():
    readme = Page(ROOT / "README.md")
    linked = {target_of(link, readme) for link in readme.links}
    manual = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    assert [path.name for path in manual if path.resolve() not in linked | {readme.path.resolve()}] == []


def test_the_pages_that_the_code_names_exist():
    sources = [
        path for place in ("harness/**/*.py", "cases/**/*.toml", "examples/**/*.py") for path in ROOT.glob(place)
    ]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("utf-8"))}
    assert named
    assert [name for name in named if is_dead(name, Page(ROOT / "README.md"))] == []
