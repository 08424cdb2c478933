"""The page in Chromium."""

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from steer.convergence import result, steps, table
from steer.convergence.request import ConvergenceRequest
from steer.report import html
from steer.study.journal import RowsEntry
from steer.study.owner import Owner
from steer.study.record import Source
from steer.study.store import Store
from tests.report import studies
from tests.support import edit, eventually, stored


def pick(page, name):
    page.get_by_role("option").filter(has=page.get_by_text(name, exact=True)).click()
    expect(page.locator("#run")).to_have_attribute("data-run", name)


def points(page, plot, look):
    """A path's corners as they are drawn, back in the axes' units."""
    script = """(plot, look) => [...plot.querySelector(look).getAttribute("d")
        .matchAll(/[ML](-?[\\d.]+),(-?[\\d.]+)/g)]
        .map(([, x, y]) => [plot.across.back(x), plot.up.back(y)])"""
    return np.array(page.locator(plot).evaluate(script, look))


def spot(page, plot, x, y):
    script = "(plot, [x, y]) => ({x: plot.across(x), y: plot.up(y)})"
    return page.locator(plot).evaluate(script, [x, y])


def test_simulated_rows_are_solid_up_to_the_stop_and_the_forecast_is_dashed(mixed, opened):
    page = opened(html.write(mixed))

    expect(page.locator("#run .reason")).to_have_text(
        "stopped at 4 of 10: T is known within ±0.5 K"
    )
    expect(page.locator("#run td b")).to_have_text("355.07 ± 0.5 K")
    expect(page.locator("#run th", has_text="bounds")).to_have_count(0)
    expect(page.locator(".whole .simulated")).to_have_css("stroke-dasharray", "none")
    expect(page.locator(".whole .forecast")).to_have_css("stroke-dasharray", "7px, 4px")
    solid, dashed, band = (
        points(page, ".whole", f".{n}") for n in ("simulated", "forecast", "band")
    )
    assert solid[[0, -1], 0] == pytest.approx([0, 4], abs=0.01)
    assert dashed[[0, -1], 0] == pytest.approx([4, 10], abs=0.01)
    assert solid[:, 1] == pytest.approx(studies.warming(56, solid[:, 0]), abs=0.05)
    assert np.ptp(band[band[:, 0] > 9.99, 1]) == pytest.approx(1.0, abs=0.03)
    expect(page.locator("#run th", has_text="forecast")).to_be_visible()
    expect(page.locator("#run th", has_text="simulated")).to_have_count(0)

    page.locator(".whole").hover(position=spot(page, ".whole", 10, dashed[-1, 1]))
    expect(page.locator("#tip")).to_contain_text("forecast 355.074 ± 0.5")

    pick(page, "wrong")
    expect(page.locator("#run .reason")).to_contain_text("a stop at 3 of 10 proves wrong")
    expect(page.locator("#run td .bad")).to_have_text("2 K")
    assert points(page, ".whole", ".simulated")[-1, 0] == pytest.approx(10, abs=0.01)
    assert points(page, ".magnified", ".simulated")[-1] == pytest.approx([10, -2], abs=0.01)

    pick(page, "resumed")
    expect(page.locator("#run th", has_text="simulated")).to_be_visible()
    expect(page.locator(".whole")).to_contain_text("was stopped at 3")


def test_level_that_is_to_be_crossed_is_drawn(mixed, opened):
    edit(mixed / "study.yaml", "unit: K", "unit: K, measure: crossing, level: 325.5")

    page = opened(html.write(mixed, first=["first"]))

    expect(page.locator(".whole")).to_contain_text("level 325.5")
    expect(page.locator("#run table")).to_contain_text("time of crossing 325.5")


def test_list_map_and_timeline_lead_to_a_run(mixed, opened):
    page = opened(html.write(mixed))

    page.locator("#map-plot").click(position=points_of_failure(page))
    expect(page.locator("#run pre")).to_have_text("FOAM FATAL")
    page.locator("#cores-plot").click(position=spot(page, "#cores-plot", 1.1, 1))
    expect(page.locator("#run h3")).to_have_text("early")

    page.get_by_role("button", name="Audits 2").click()
    expect(page.locator(".row b")).to_have_text(["wrong", "right"])
    page.locator("#list").press("ArrowDown")
    expect(page.locator("#run h3")).to_have_text("wrong")
    page.reload()
    expect(page.locator("#run h3")).to_have_text("wrong")

    plot = page.locator(".whole")
    start, end = (spot(page, ".whole", time, 330) for time in (2, 4))
    plot.drag_to(plot, source_position=start, target_position=end)
    shown = "plot => [plot.across.from, plot.across.to].map(plot.across.back)"
    assert plot.evaluate(shown) == pytest.approx([2, 4], abs=0.05)
    page.get_by_role("button", name="Zoom back").click()
    assert plot.evaluate(shown) == pytest.approx([0, 10])


def points_of_failure(page):
    ((power, model),) = points(page, "#map-plot", ".marks.failed")
    assert power == pytest.approx(55, abs=0.01)
    return spot(page, "#map-plot", power, model)


def test_run_that_did_not_fit_says_how_to_see_it(mixed, opened):
    page = opened(html.write(mixed, first=["early"], largest=0))

    expect(page.locator(".whole")).to_contain_text("stopped at 2")
    pick(page, "late")
    expect(page.locator("#run .notice")).to_contain_text("--run late")
    expect(page.locator("#run .reason")).to_contain_text("stopped at 4 of 10")


def test_slider_moves_from_simulated_frames_to_forecast_ones(tmp_path, opened):
    page = opened(html.write(studies.of_fields(tmp_path / "fields")))
    frames = page.locator(".frames").first
    simulated, forecast = (frames.locator(f"[data-part={p}]") for p in ("simulated", "forecast"))
    pixel = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"

    expect(frames.locator("output")).to_have_text("time 10: forecast")
    expect(simulated).to_contain_text("Last simulated, at 4")
    assert forecast.locator("canvas").evaluate(pixel, [0, 23]) == [195, 201, 209, 255]  # solid
    assert forecast.locator("canvas").evaluate(pixel, [19, 4])[0] > 240  # the plume, risen

    frames.get_by_role("slider").fill("4")
    expect(frames.locator("output")).to_have_text("time 2: simulated")
    expect(forecast.locator("canvas")).to_be_hidden()
    expect(page.locator(".profile .forecast")).to_have_count(1)
    expect(page.locator(".profile .simulated")).to_have_count(0)

    pick(page, "audit")
    expect(frames.locator("output")).to_have_text("time 2: simulated")
    expect(frames.locator("[data-part=miss]")).to_be_visible()
    expect(page.locator(".profile .line")).to_have_count(2)


def test_text_from_users_files_stays_text(tmp_path, opened):
    evil = "<img src=x onerror=alert(1)>&lt;"
    closing = "</script><!--<i id=in>{{7*7}}"
    text = f"""\
parameters:
  "{evil}": {{choices: ["{closing[:13]}", b]}}
time: {{end: 10}}
quantities:
  "{closing}": {{tolerance: 0.5, unit: "{evil}"}}
"""
    values, given = {closing: studies.warming(60)}, {"point": {evil: closing[:13]}, "unit": evil}
    cut = studies.stopped(1, values, reason=closing, core_seconds=1.0, log_tail=closing, **given)
    cut = replace(cut, record=replace(cut.record, time_column=evil, run=evil))
    study = stored(tmp_path / evil, text, [cut])
    page = opened(html.write(study))

    for place in "h1", ".row b", "#run h3", ".whole", "#map-plot", "#map-controls", ".point":
        expect(page.locator(place)).to_contain_text(evil)
    for place in "#run .reason", "#run pre", "#run table", ".duo h4":
        expect(page.locator(place)).to_contain_text(closing)
    expect(page.locator("#map-plot")).to_contain_text(closing[:13])
    page.locator("#cores-plot").hover(position=spot(page, "#cores-plot", 0.5, 1))
    expect(page.locator("#tip")).to_contain_text(f"{evil} = {closing[:13]}")
    expect(page.locator("img, #in")).to_have_count(0)
    assert page.title() == f"{evil} · steer report"


def test_replay_and_convergence_are_plotted(toy, opened):
    (path := toy / "grids.csv").write_text("dx,drag\n0.4,1.16\n0.2,1.04\n0.1,1.01\n")
    result.save(toy, table.converge(path, ConvergenceRequest(over=steps.chosen(None, None, None))))
    page = opened(html.write(toy))

    errors = points(page, "#errors-plot", ".thick")
    assert errors[-1, 0] == pytest.approx(95, abs=1) and errors[-1, 1] < errors[0, 1]
    expect(page.locator("#findings .legend")).to_contain_text("order 2.00")
    grids = points(page, "#findings .plot", ".marks")
    assert grids == pytest.approx(np.array([[0.1, 0.01], [0.2, 0.04], [0.4, 0.16]]), rel=0.01)
    expect(page.locator("#cores")).to_be_hidden()  # imported runs have no times


def test_runs_that_blew_up_spiked_or_wrote_nothing_are_shown_as_they_are(tmp_path, opened):
    calm = 1 + 0.01 * np.sin(studies.TIMES)
    blown = np.concatenate([calm[:50], [1e150, -1e308, 1e308, np.inf, np.nan]])
    runs = {
        "blown": studies.made_run(1, {}, studies.TIMES[:55], {"T": blown}, 10, status="failed"),
        "silent": studies.made_run(2, {}, [], {}, 10, status="failed", log_tail="no licence"),
        "single": studies.made_run(3, {}, [0], {"T": [0]}, 10, status="interrupted"),
        "spike": studies.run_of(4, {"T": np.append(5000, calm[1:])}),
    }
    study = stored(tmp_path / "odd", studies.STUDY, map(studies.named, runs.values(), runs))
    page, top = opened(html.write(study)), "plot => plot.up.back(plot.up.to)"

    for name in "spike", "blown":
        pick(page, name)
        assert page.locator(".whole").evaluate(top) < 1.1
        page.get_by_role("button", name="show all").click()
        assert 5000 < page.locator(".whole").evaluate(top) < np.inf
    pick(page, "single")
    assert points(page, ".whole", ".simulated") == pytest.approx(np.zeros((1, 2)), abs=0.01)
    pick(page, "silent")
    expect(page.locator("#run")).to_contain_text("no licenceThe solver wrote no rows.")


def test_live_page_follows_a_study_and_keeps_the_readers_choices(tmp_path, serve, tab, opened):
    study = stored(tmp_path / "study", studies.STUDY, [])
    server, store = serve(study), Store(study)
    tab.clock.install()
    page = opened(server.address)

    def refreshed(check):
        """The page's clock is wound on, in place of waiting for it."""
        eventually(lambda: page.clock.fast_forward(30_000) or check(), seconds=30)

    expect(page.locator("#summary")).to_contain_text("no runs yet")
    whole = studies.run_of(1, {"T": studies.warming(60)})
    going = studies.made_run(1, {}, [], {}, 10, status="running", owner=Owner.this_process())
    store.claim(["1"])
    journal = store.begin(going)
    journal.append(RowsEntry(whole.rows[:31], Source(), 3.0))
    refreshed(lambda: page.get_by_text("running, at 30%").count())

    page.get_by_role("button", name="Running 1").click()
    page.get_by_role("button", name="Uncertainty").click()
    journal.append(RowsEntry(whole.rows[31:61], Source(), 6.0))
    stored(study, studies.STUDY, [studies.stopped(2, {"T": studies.warming(70)})])
    refreshed(lambda: "6 s of core time" in page.locator("#run").inner_text())
    journal.close()

    expect(page.locator("#summary")).to_contain_text("2 runs")
    expect(page.locator("#run h3")).to_have_text("1")
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Running 1", "Uncertainty"])
    assert page.locator(".whole .simulated").get_attribute("d").count("L") == 60

    (study / "study.yaml").write_text("time: [")
    refreshed(lambda: "Not refreshed" in page.locator("#clock").inner_text())
    expect(page.locator("#clock")).to_contain_text("study.yaml")
    expect(page.locator("#run h3")).to_have_text("1")
