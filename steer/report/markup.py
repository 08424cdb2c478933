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
from steer.report.survey import Survey
from steer.study.totals import span

_SCRIPTS = "base", "plots", "list", "curves", "film", "run", "map", "timeline", "study", "main"
_UNITS = {"s": "core-seconds", "min": "core-minutes", "h": "core-hours"}


def page(
    survey: Survey, packed: Mapping[str, Packed], first: str = "", *, live: bool = False
) -> str:
    """`first` is the run that it opens on. A live page asks its server for each run."""
    scripts = _scripts() if live or survey.records or survey.findings else ()
    return _templates().get_template("page.html").render(
        study=survey,
        live=live,
        made=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        policy=_policy(scripts, live),
        style=Markup(_static("style.css")),
        scripts=map(Markup, scripts),
        carried={"live": live, "first": first, "runs": list(packed.items())},
    )  # fmt: skip


def content(survey: Survey) -> str:
    """The part of the page that changes with the study."""
    return _templates().get_template("content.html").render(study=survey)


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
        json=_json, percent=_percent, span=span, core_time=_core_time, code=_code, word=shlex.quote
    )
    return templates


def _static(name: str) -> str:
    return (files("steer.report") / "static" / name).read_text(encoding="utf-8")


@cache
def _scripts() -> tuple[str, str]:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs(), "\n".join(['"use strict";', *(_static(f"{n}.js") for n in _SCRIPTS)])


def _policy(scripts: tuple[str, ...], live: bool) -> str:
    """The browser itself then refuses any other script, and any request but to a live server."""
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests) or "'none'"
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        f"img-src data: blob:; connect-src '{'self' if live else 'none'}'; base-uri 'none'"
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
