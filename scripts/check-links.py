#!/usr/bin/python3
"""Checks that the relative links and anchors in the named Markdown files lead somewhere.

Links to other sites are left alone, so it needs no network. Anchors are made as GitHub makes them.
"""

import functools
import re
import sys
from pathlib import Path
from typing import Iterator
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[1]
LINK_ATTRIBUTES = {"link_open": "href", "image": "src"}


@functools.cache
def parse(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    found: set[str] = set()
    tokens = parse(page)
    for opening, content in zip(tokens, tokens[1:]):
        if opening.type != "heading_open":
            continue
        parts = (part for part in content.children or [] if part.type in ("text", "code_inline"))
        title = "".join(part.content for part in parts)
        anchor = plain = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        # A title that comes again gets a number.
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        found.add(anchor)
    return found


def links(page: Path) -> Iterator[tuple[int, str]]:
    """Yields each link with the line on which its paragraph or its table row starts."""
    line = 1
    for block in parse(page):
        line = block.map[0] + 1 if block.map else line
        for part in block.children or []:
            if part.type in LINK_ATTRIBUTES:
                yield line, str(part.attrs[LINK_ATTRIBUTES[part.type]])


def find_fault(page: Path, link: str) -> str | None:
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    path, anchor = unquote(url.path), unquote(url.fragment)
    folder = ROOT if path.startswith("/") else page.parent
    target = folder / path.lstrip("/") if path else page
    if not target.exists():
        return "there is no such file"
    if anchor and target.suffix == ".md" and anchor not in anchors(target):
        return "there is no such heading"
    return None


def main() -> None:
    faults = [
        f"{page}:{line}: {link}: {fault}"
        for page in map(Path, sys.argv[1:])
        for line, link in links(page)
        if (fault := find_fault(page, link))
    ]
    if faults:
        sys.exit("\n".join(faults))


main()
