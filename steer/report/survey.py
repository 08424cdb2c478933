"""Reads a study as it stands, and sums it up."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from steer.errors import SteerError
from steer.forecasting import history as histories
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.report import advice, converging, listing, replaying, timeline
from steer.report.advice import Advice
from steer.report.auditing import Audits
from steer.report.converging import Finding
from steer.report.replaying import Replay
from steer.running.admission import standing_obstacle
from steer.stopping.calibration import runs_needed
from steer.study import spec_file
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store
from steer.study.totals import Totals


@dataclass(frozen=True)
class Survey:
    name: str
    spec: Spec
    records: list[Record]
    unreadable: list[str]  # runs
    totals: Totals
    audits: Audits
    pause: str
    advice: list[Advice]
    replay: Replay | None
    damaged_model: bool
    findings: list[Finding]
    older_findings: int

    @property
    def statuses(self) -> Counter[str]:
        return Counter(record.status for record in self.records)

    @property
    def imported(self) -> int:
        return sum(record.role == "imported" for record in self.records)

    @property
    def runs_needed(self) -> int:
        return max(runs_needed(self.spec.stopping.risk), histories.FEWEST_RUNS)

    def plotted(self) -> dict[str, object]:
        """What the page's script draws from."""
        return {
            "axes": listing.axes(self.spec),
            "runs": [listing.entry(self.spec, record) for record in self.records],
            "timeline": timeline.of(self.records),
            "risk": self.spec.stopping.risk,
            "errors": self.replay.errors if self.replay else [],
            "convergence": [finding.panels for finding in self.findings],
        }


class Surveyor:
    """Looking again is quick: ended runs and the model's replay are read once."""

    def __init__(self, study: Path) -> None:
        self.study, self.store, self._models_ = study, Store(study), ModelStore(study)
        self._replayed: tuple[ModelRef, Replay | None] | None = None

    def survey(self) -> Survey:
        spec = spec_file.load(self.study)
        files = (self.store.folder.glob(f"*/{name}") for name in ("journal", "run.h5"))
        present = {path.parent.name for paths in files for path in paths}
        records = self.store.records()
        history = histories.review(spec, records)
        model = self._models_.current(spec, history.case)
        try:
            replay, damaged = self._replay(model) if model else None, False
        except SteerError:
            replay, damaged, model = None, True, None
        obstacle = standing_obstacle(history, model)
        totals = Totals.of(records, self._models_.training_seconds())
        findings, older = converging.findings(self.study)
        return Survey(
            name=self.study.resolve().name,
            spec=spec,
            records=records,
            unreadable=sorted(present - {record.run for record in records}),
            totals=totals,
            audits=Audits.of(records, spec.stopping.risk),
            pause=obstacle if history.pause and obstacle == history.pause.reason else "",
            advice=advice.of(obstacle, history, replay, totals),
            replay=replay,
            damaged_model=damaged,
            findings=findings,
            older_findings=older,
        )

    def _replay(self, model: ModelRef) -> Replay | None:
        if self._replayed is None or self._replayed[0] != model:
            self._replayed = model, replaying.stored(self._models_, model.name)
        return self._replayed[1]
