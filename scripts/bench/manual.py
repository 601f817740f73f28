"""Rewrites the tables of docs/performance.md. Each section's stand between two comments."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"


class MissingBlock(Exception):
    pass


def find_block(page: str, name: str) -> re.Match[str]:
    pattern = f"^<!-- bench {name} -->$(.*?)^<!-- end of {name} -->$"
    blocks = list(re.finditer(pattern, page, re.MULTILINE | re.DOTALL))
    if len(blocks) != 1:
        raise MissingBlock(
            f"{PAGE} needs one block from `<!-- bench {name} -->` to `<!-- end of {name} -->`"
        )
    return blocks[0]


def read(name: str) -> str:
    return find_block(PAGE.read_text(), name)[1].strip()


def write(blocks: dict[str, str]) -> None:
    """Changes nothing unless the page has all of these blocks."""
    page = PAGE.read_text()
    for name, text in blocks.items():
        start, stop = find_block(page, name).span(1)
        page = f"{page[:start]}\n\n{text}\n\n{page[stop:]}"
    PAGE.write_text(page)
