"""One look for every figure: a paper's column, and colours that colour-blind readers tell apart."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

COLUMN_INCHES = 3.3
PAGE_INCHES = 6.75
DPI = 200
# Okabe and Ito's palette, without the yellow, which vanishes on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP<X>*p"
DASHES = ("-", "--", "-.", ":")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a "$" in a user's title stays a "$"
}


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def series_style(index: int) -> dict[str, Any]:
    """Return a line's style. Colour, marker and dashes all differ, so grey print works too."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }


class Rendered(NamedTuple):
    files: dict[str, bytes]  # by suffix
    pixels: Image.Image

    def preview(self) -> bytes:
        """Return the PNG in 256 colours, at a third of the size."""
        return _png(self.pixels.quantize(method=Image.Quantize.FASTOCTREE))


def render(figure: Figure) -> Rendered:
    """Render a figure as PDF and PNG, with no date, so that reruns give the same bytes."""
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    figure.set_layout_engine(None)  # the layout is the slow part, and it is done
    figure.set_dpi(DPI)
    content, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    pixels = Image.frombytes("RGBA", size, content).convert("RGB")
    return Rendered({"pdf": pdf.getvalue(), "png": _png(pixels)}, pixels)


def _png(pixels: Image.Image) -> bytes:
    content = io.BytesIO()
    pixels.save(content, "png", dpi=(DPI, DPI))
    return content.getvalue()
