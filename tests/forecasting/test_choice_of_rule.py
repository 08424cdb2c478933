"""Once a study has a calibrated model, it is used only if it saves more than the prior."""

from dataclasses import replace

import numpy as np
import pytest

from steer import Study
from steer.forecasting import model_selection
from steer.forecasting.model_store import ModelStore
from steer.forecasting.prior import replay as prior
from steer.report import html
from steer.study.store import Store
from tests.report.test_html import words
from tests.support import dataset_of, edit, history_of, made_run, spec_of, steer
from tests.toy_solver import temperature

TIMES = np.linspace(0, 10, 101)
POINT = {"power": 75, "rate": 0.4}


def prior_saves(failed=0, to_beat=0.0, seconds=np.inf):
    """Of 19 easy runs, of which so many fail near their end."""
    spec, runs = spec_of({"power": [50, 100]}, 10, {"T": {"tolerance": 3}}), []
    for number, power in enumerate(np.linspace(50, 100, 19)):
        status = "failed" if number < failed else "completed"
        times = TIMES[:95] if number < failed else TIMES
        values = {"T": [temperature(power, 0.8, time) for time in times]}
        runs.append(made_run(number, {"power": power}, times, values, 10, status=status))
    experience = history_of(spec, runs[failed:]).experience
    return prior.saving(dataset_of(spec, runs), experience, to_beat, seconds)


def test_prior_is_credited_with_its_saving_unless_it_is_wrong_too_often_or_given_up():
    assert 0.3 < prior_saves() < 1
    assert prior_saves(failed=4) == prior_saves(to_beat=1.2) == prior_saves(seconds=0) == 0


def published(toy, monkeypatch, prior_saving, surrogate="auto"):
    """The toy's model, as the trainer publishes it if the prior would save so much."""
    models, before = ModelStore(toy), Study.open(toy)
    model = before._load(before.model())
    edit(toy / "study.yaml", "surrogate: gaussian", f"surrogate: {surrogate}")
    study = Study.open(toy)

    def train(dataset, job):
        return replace(model, metadata=replace(model.metadata, provenance=dataset.provenance))

    monkeypatch.setattr(model_selection, "train", train)
    monkeypatch.setattr(prior, "saving", lambda *given, **named: prior_saving)
    assert study.train() == models.current(study.spec, 1)
    return study


@pytest.mark.parametrize(
    ("prior_saving", "surrogate", "rule"),
    [(0.01, "auto", "calibrated"), (0.99, "auto", "prior"), (0.99, "gaussian", "calibrated")],
)
def test_training_settles_the_rule_and_a_named_surrogate_is_always_used(
    toy, monkeypatch, prior_saving, surrogate, rule
):
    study = published(toy, monkeypatch, prior_saving, surrogate)

    with study.attach(POINT) as run:
        run.report(0, T=300)

    record = Store(toy).record(run.run)
    assert (record.rule, record.model is None) == (rule, rule == "prior")


def test_status_and_report_say_why_the_model_is_not_used(toy, monkeypatch):
    published(toy, monkeypatch, 0.99)

    status, page = steer("status", toy).out, html.write(toy)

    for text in (status, words(page)):
        assert "the prior saves 99%" in text and "your own finished runs bears that out" in text
    assert "which is not in use" in words(page, "replay")
