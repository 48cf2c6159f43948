"""The shell of every HTML report: one file in the page's theme, with no script and no network."""

import base64
import hashlib
import re
from importlib.resources import files

import jinja2
from markupsafe import Markup

from urlsift.service.core.text import printable, score_text

_SHELL = "urlsift.service.reports.html"


def render_document(package: str, name: str, **context: object) -> str:
    """Fill in the package's `<name>.html`, which extends `document.html`, with its `<name>.css`."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(home, ".") for home in (package, _SHELL)]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"score": score_text, "sentence": _sentence}
    sheets = (
        files("urlsift.service.api.page") / "static" / "css" / "theme.css",
        files(_SHELL) / "document.css",
        files(package) / f"{name}.css",
    )
    styles = "".join(sheet.read_text("utf-8") for sheet in sheets)
    styles_hash = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    template = environment.get_template(f"{name}.html")
    return template.render(context, styles=styles, styles_hash=styles_hash)


def _shown(value: object) -> object:
    """Spell out hidden characters in everything that the template prints, unless it is `safe`."""
    return printable(value) if type(value) is str else value


def _sentence(text: str) -> Markup:
    """Set as code what a sentence quotes in `backticks`."""
    parts = enumerate(re.split("`([^`]*)`", printable(text)))
    code = Markup('<code class="sent">{}</code>')
    return Markup().join(code.format(part) if number % 2 else part for number, part in parts)
