"""A link into the page of the release 7f8caeb leads to the same view of the same results."""

from harness.results.storage import load
from tests.released.observe import RECORDED, lost, recorded, shown


def test_every_key_of_the_url_shows_what_it_did(visit):
    page, links = visit(load(RECORDED / "merged" / "results.json.xz")), recorded("links.json")
    assert [link for link in links if links[link] == links[""]] == [""]
    assert lost(links, {link: shown(page, link) for link in links}) == []
