"""What every page shares: one escaping Jinja environment, a base template, and data embedded in the page.

A template in `templates/` extends "base.html" and fills the blocks `title`, `style`, `body` and `script`.
`{{ value }}` is escaped. `{{ value | tojson }}` is safe inside a <script> element and takes NumPy values.
"""

import base64
import json
from functools import cache
from typing import TYPE_CHECKING, Any

from fewmark.arrays import AnyPath
from fewmark.files import replacing

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment() -> "Environment":
    """The templates of this package, with escaping on and undefined names refused."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fewmark.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_function"] = _to_json
    pages.filters["data_url"] = data_url
    return pages


def write_page(template: str, path: AnyPath, /, **values: Any) -> None:
    """Render a template into a file, piece by piece, so that a generator among `values` is never held whole."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(environment().get_template(template).generate(**values))


def data_url(content: bytes, media_type: str = "image/png") -> str:
    """A file's content as an address, for a page that loads nothing from outside."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode('ascii')}"


def _to_json(value: Any, **_: Any) -> str:
    """NaN stays `NaN`, which a script reads and JSON.parse does not."""
    return json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist())
