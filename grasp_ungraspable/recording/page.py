"""A self-contained HTML report. Everything passed in as text stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from grasp_ungraspable.core import files

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: left }
figure { margin: 1rem 0 } img { max-width: 100% } figcaption { color: #555 }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        ]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        self._parts.append("<table>" + "\n".join(lines) + "</table>")

    def image(self, content: bytes, kind: str, caption: str) -> None:
        """Embed an encoded image. `kind` is its MIME subtype, such as png or webp."""
        source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        self._parts.append(
            f'<figure><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def figure(self, figure: Figure, caption: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100)
        self.image(png.getvalue(), "png", caption)

    def write(self, folder: Path) -> None:
        html = "\n".join([*self._parts, "</html>\n"])
        files.write_atomically(folder / "report.html", html.encode(errors="replace"))


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"
