"""A survey as HTML. Jinja escapes all text; only steer's own script and style go in unescaped."""

import base64
import hashlib
import shlex
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from steer.report.room import Packed
from steer.report.summary import Summary
from steer.study.totals import span

_STYLES = "style.css chart.css"
_SCRIPTS = (
    "base.js scales.js layers.js chart.js list.js curves.js film.js run.js map.js timeline.js "
    "study.js main.js"
)
_UNITS = {"s": "core-seconds", "min": "core-minutes", "h": "core-hours"}


def page(
    summary: Summary, packed: Mapping[str, Packed], first: str = "", *, live: bool = False
) -> str:
    """`first` is the run that it opens on. A live page asks its server for each run."""
    template, script = _templates().get_template("page.html"), _joined(_SCRIPTS)
    return template.render(
        study=summary,
        live=live,
        made=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        policy=_policy(script, live),
        style=_joined(_STYLES),
        script=script,
        carried={"live": live, "first": first, "runs": list(packed.items())},
    )


def content(summary: Summary) -> str:
    """The part of the page that changes with the study."""
    return _templates().get_template("content.html").render(study=summary)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("steer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        json=_json,
        percent=_percent,
        stated=lambda share: f"{100 * share:g}%",
        span=span,
        core_time=_core_time,
        code=_code,
        word=shlex.quote,
    )
    return templates


def _joined(names: str) -> Markup:
    paths = (files("steer.report") / "static" / name for name in names.split())
    return Markup("\n".join(path.read_text(encoding="utf-8") for path in paths))


def _policy(script: str, live: bool) -> str:
    """The browser itself then refuses any other script, and any request but to a live server.

    The page has no eval. It is allowed for tools that drive a browser, which wait by means of it.
    """
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}' 'unsafe-eval'; base-uri 'none'; "
        f"style-src 'unsafe-inline'; img-src data:; connect-src '{'self' if live else 'none'}'"
    )


def _json(data: object) -> Markup:
    """Without a <, no text can end the script element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def _percent(share: float) -> str:
    """A share that is not quite none or all never reads as that."""
    for digits in range(0 if share >= 0.1 else 1, 6):
        if (shown := round(100 * share, digits)) not in (0, 100):
            break
    return f"{shown:g}%"


def _core_time(seconds: float) -> str:
    amount, unit = span(seconds).split()
    return f"{amount} {_UNITS[unit]}"


def _code(text: str) -> Markup:
    """Messages put commands between backticks."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts)
    )
