"""The report as one file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from steer.errors import SteerError
from steer.report import markup, room
from steer.report.summary import Summariser, Summary
from steer.study.atomic import replacing

NAME = "report.html"
LARGEST = 14_500_000  # bytes


def write(
    study: Path,
    out: Path | None = None,
    first: Sequence[str] = (),
    report: Callable[[float], None] = lambda share: None,
    largest: int = LARGEST,
) -> Path:
    """The runs named `first` are in it whole, and it opens on the first of them."""
    summariser = Summariser(study)
    summary, path = summariser.summary(), out or study / NAME
    _check_path(path)
    check_runs(summary, first)
    left = largest - len(markup.page(summary, {}).encode())
    packed = room.pack(summary.spec, summariser.store, summary.records, first, left, report)
    try:
        with replacing(path) as draft:
            draft.write_bytes(markup.page(summary, packed, "".join(first[:1])).encode())
    except OSError as error:
        raise SteerError(
            f"{path} cannot be written ({error.strerror}); name another place with --out"
        ) from None
    return path.absolute()


def check_runs(summary: Summary, names: Sequence[str]) -> None:
    known = [record.run for record in summary.records]
    for name in names:
        if name not in known:
            latest = f"the latest are {', '.join(known[-5:])}" if known else "it has none yet"
            raise SteerError(f"--run {name}: {summary.name} has no such run; {latest}")


def _check_path(path: Path) -> None:
    if path.is_dir():
        raise SteerError(f"{path} is a folder; name a file, like --out {path / NAME}")
    if path.suffix.lower() not in (".html", ".htm"):
        raise SteerError(f"{path}: the report is a web page; end its name in .html")
    if not path.parent.is_dir():
        raise SteerError(f"{path}: there is no folder {path.parent}; create it first")
