"""The project's Markdown files, as GitHub reads them."""

import collections
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PARSER = MarkdownIt("commonmark").enable("table")


@dataclass
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def blocks(self):
        return PARSER.parse(self.text)

    @property
    def inline(self):
        return [child for block in self.blocks for child in block.children or ()]

    @property
    def spans(self):
        """The pieces of code inside sentences and tables."""
        return [token.content for token in self.inline if token.type == "code_inline"]

    @property
    def links(self):
        return [token.attrs[key] for token in self.inline for key in ("href", "src") if key in token.attrs]

    def fences(self, *languages):
        return [block for block in self.blocks if block.type == "fence" and block.info in languages]

    @property
    def anchors(self):
        """GitHub drops a heading's punctuation, joins its words with hyphens, and numbers the repeats."""
        anchors, seen = set(), collections.Counter()
        for opening, heading in zip(self.blocks, self.blocks[1:], strict=False):
            if opening.type == "heading_open":
                title = "".join(child.content for child in heading.children)
                anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
                anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
                seen[anchor] += 1
        return anchors


@dataclass
class Shown:
    """One command of a `console` block, and the output that stands under it."""

    command: str
    output: str


def session(text):
    parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", text, flags=re.MULTILINE)
    commands, outputs = parts[1::2], parts[2::2]
    return [Shown(command.replace("\\\n", ""), output) for command, output in zip(commands, outputs, strict=True)]


_PLACES = ("*.md", ".github/**/*.md", "docs/**/*.md", "examples/**/*.md", "reports/published/*.md")
PAGES = [Page(path) for place in _PLACES for path in sorted(ROOT.glob(place))]
