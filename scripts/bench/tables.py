"""A section's results, as Markdown."""

from dataclasses import dataclass
from typing import Iterable, Sequence

NOT_RUN = "not run"


@dataclass
class Table:
    caption: str
    rows: Sequence[Sequence[str]]  # the first one is the heading

    def markdown(self) -> str:
        """The cells are padded, so that the table also reads well in a terminal."""
        widths = [max(3, *map(len, column)) for column in zip(*self.rows, strict=True)]
        rule = ["-" * width for width in widths]
        lines = [
            "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |"
            for row in [self.rows[0], rule, *self.rows[1:]]
        ]
        return "\n".join([f"{self.caption}:", "", *lines])


def markdown(tables: Iterable[Table]) -> str:
    return "\n\n".join(table.markdown() for table in tables)
