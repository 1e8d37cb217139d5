"""Results as HTML, which is how notebooks draw them."""

import base64
import html
import os
from collections.abc import Iterable

from ._errors import PictureError
from ._pictures import thumbnail

SIDE = 160
MOST_PICTURES = 60

Box = tuple[float, float, float, float]


def figure(key: str, is_file: bool, note: str, box: Box | None = None) -> str:
    """A thumbnail with the part that matched outlined, over its name. Only a file has pixels to show."""
    shown = key.encode(errors="replace").decode()
    name, title = html.escape(os.path.basename(shown) if is_file else shown), html.escape(shown)
    face = f'<div style="width:{SIDE}px;height:{SIDE // 2}px;background:#8882"></div>'
    if is_file:
        try:
            jpeg = base64.b64encode(thumbnail(key, SIDE)).decode()
        except (OSError, PictureError):
            note += " (the file cannot be read)"
        else:
            face = f'<img src="data:image/jpeg;base64,{jpeg}" alt="{name}" style="display:block;margin:0">'
    if box not in (None, (0, 0, 1, 1)):
        assert box is not None
        place = "left:{:.2%};top:{:.2%};width:{:.2%};height:{:.2%}".format(*box)
        face += f'<div style="position:absolute;{place};box-sizing:border-box;border:2px solid #f0f"></div>'
    # The classes keep a notebook from typesetting a name with dollar signs as a formula.
    return (
        f'<figure title="{title}" class="tex2jax_ignore mathjax_ignore" style="margin:0;width:{SIDE}px">'
        f'<div style="position:relative;width:fit-content">{face}</div>'
        f'<figcaption style="font-size:small;overflow-wrap:anywhere">{name}<br>{html.escape(note)}'
        "</figcaption></figure>"
    )


def row(figures: Iterable[str]) -> str:
    return f'<div style="display:flex;flex-wrap:wrap;gap:8px;margin:8px 0">{"".join(figures)}</div>'


def more(count: int, what: str) -> str:
    return f"<p>and {count:,} more {what}</p>" if count > 0 else ""
