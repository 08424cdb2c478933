"""The runs, the map and the timeline in Chromium."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

from steer.convergence import result, steps, table
from steer.convergence.request import ConvergenceRequest
from steer.report import html
from steer.stopping.forecast import Answer
from steer.study.io.importing import import_runs
from tests import vtk_solver
from tests.report import studies
from tests.report.browsing import pick, points, spot, x_range
from tests.support import TOY_STUDY, edit, steer, stored, toy_run
from tests.vtk_solver import Plate


def test_simulated_rows_are_solid_up_to_the_stop_and_the_forecast_is_dashed(mixed, opened):
    page = opened(html.write(mixed))

    expect(page.locator("#run .reason")).to_have_text(
        "stopped at 4 of 10: T is known within ±0.5 K"
    )
    expect(page.locator("#run td b")).to_have_text("355.07 ±0.51 K")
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
    assert x_range(plot) == pytest.approx([2, 4], abs=0.05)
    page.get_by_role("button", name="Zoom back").click()
    assert x_range(plot) == pytest.approx([0, 10])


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
    for place in "#run .reason", "#run pre", "#run table", ".duo h4", "#answers", "#results":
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
        page.locator(".whole").get_by_role("button", name="show all").click()
        assert 5000 < page.locator(".whole").evaluate(top) < np.inf
    pick(page, "single")
    assert points(page, ".whole", ".simulated") == pytest.approx(np.zeros((1, 2)), abs=0.01)
    pick(page, "silent")
    expect(page.locator("#run pre")).to_have_text("no licence")
    expect(page.locator("#run-plots")).to_have_text("The solver wrote no rows.")
    pick(page, "blown")
    expect(page.locator("#run .notice")).to_contain_text("read the solver's log in the folder")


def test_spike_does_not_flatten_a_run_that_converged_long_before_its_limit(tmp_path, opened):
    times = studies.TIMES / 20
    values = {"T": np.append(5000, 1 + 0.01 * np.sin(studies.TIMES[1:]))}
    milder = {"T": np.minimum(values["T"], 4)}
    runs = [
        studies.made_run(number, {}, times, one, 10, converged=True)
        for number, one in enumerate([milder, values])
    ]
    page = opened(html.write(stored(tmp_path / "steady", studies.STUDY, runs)), "#run=1")

    for plot in ".whole", "#overlay .plot":
        assert 1.01 < page.locator(plot).evaluate("plot => plot.up.back(plot.up.to)") < 1.1


def test_link_to_a_missing_run_says_so_and_the_headers_links_keep_the_run(mixed, opened):
    page = opened(html.write(mixed), "#run=run-0099")

    expect(page.locator("#run .notice")).to_contain_text("no run named run-0099")
    expect(page.locator("#run h3, #run .plot, [aria-selected=true]")).to_have_count(0)

    pick(page, "early")
    page.get_by_role("link", name="Map").click()
    expect(page.locator("#map-plot")).to_be_in_viewport()
    assert page.url.endswith("#run=early&at=map")
    page.reload()
    expect(page.locator("#run h3")).to_have_text("early")

    page.evaluate("location.hash = 'run=gone'")
    expect(page.locator("#run .notice")).to_contain_text("no run named gone")


def test_failed_runs_log_opens_at_its_error(tmp_path, opened):
    steps = [f"Time = {n}, continuity errors {'.' * 20}" for n in range(40)]
    tails = {
        "last": [*steps, "no licence"],
        "traced": [*steps[:20], "--> FOAM FATAL ERROR", *(f"#{n} Foam::solve" for n in range(30))],
    }
    runs = [
        studies.named(studies.made_run(n, {}, [], {}, 10, status="failed", log_tail=tail), name)
        for n, (name, tail) in enumerate((name, "\n".join(own)) for name, own in tails.items())
    ]
    page = opened(html.write(stored(tmp_path / "study", studies.STUDY, runs)), "#run=traced")

    expect(page.locator("#run mark")).to_have_text("--> FOAM FATAL ERROR")
    expect(page.locator("#run mark")).to_be_in_viewport(ratio=0.9)
    pick(page, "last")
    above, below = page.locator("#run pre").evaluate(
        "log => [log.scrollTop, log.scrollHeight - log.clientHeight - log.scrollTop]"
    )
    assert above > 0 and below < 1


def test_run_that_failed_under_steer_run_shows_what_its_solver_printed(tmp_path, work, opened):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    (work / "solve").write_text("#!/bin/sh\necho reading the mesh\ncat missing\n")
    (work / "solve").chmod(0o755)
    steer(*toy_run(study, command=["./solve"]), cwd=work, code=1)

    page = opened(html.write(study))

    expect(page.locator("#run pre")).to_contain_text("reading the mesh")
    expect(page.locator("#run pre")).to_contain_text("No such file or directory")


def test_runs_at_one_point_can_each_be_clicked_on_the_map(tmp_path, opened):
    point, values = {"power": 50, "rate": 1}, {"T": studies.warming(60)}
    runs = [studies.run_of(n, values, point) for n in range(4)]
    runs.append(studies.run_of(4, values, {"power": 100, "rate": 2}))
    text = studies.STUDY.replace("model: {choices: [kOmega, kEpsilon]}", "rate: [1, 2]")
    page = opened(html.write(stored(tmp_path / "study", text, runs)))

    places = [spot(page, "#map-plot", *one) for one in points(page, "#map-plot", ".unknown")]
    for name, place in enumerate(places[:4]):
        page.locator("#map-plot").click(position=place)
        expect(page.locator("#run h3")).to_have_text(str(name))

    pixels = np.array([[place["x"], place["y"]] for place in places[:4]])
    assert pdist(pixels).min() > 11  # a mark's width
    assert points(page, "#map-plot", ".middle") == pytest.approx(np.array([[50, 1]]), abs=0.01)
    assert pixels[:, 1].max() < page.locator("#map-plot").evaluate("plot => plot.up.from") - 5


def test_search_finds_a_status_a_parameters_value_and_a_range_of_answers(mixed, opened):
    point = {"power": 63.2512345678, "model": "kEpsilon"}
    stored(mixed, studies.STUDY, [studies.stopped(8, {"T": studies.warming(63)}, point=point)])
    page = opened(html.write(mixed))
    finds = {
        "completed": "first right wrong resumed",
        "kepsilon": "8",
        "63.2512345678": "8",
        "power=63.25": "8",
        "power = 53": "early",
        "power=5": "",
        "stopped power 56": "late",
        "T<352 completed": "first right",
    }

    for words, names in finds.items():
        page.get_by_role("searchbox").fill(words)
        assert sorted(page.locator(".row b").all_inner_texts()) == sorted(names.split()), words


def test_answers_keep_the_digits_that_put_the_true_value_within_the_bounds(tmp_path, opened):
    true = 0.0413002964
    whole = studies.run_of(1, {"T": np.full(101, true)})
    cut = studies.stopped(2, {"T": np.full(101, true)})
    bounds = {"T": Answer(0.04130031, 0.04130029, 0.0413344, "max")}
    cut = replace(cut, record=replace(cut.record, final=bounds))
    page = opened(html.write(stored(tmp_path / "study", studies.STUDY, [whole, cut])))

    shown = page.locator("#run td b").inner_text()
    value, lower, upper = map(float, re.findall(r"[\d.]+", shown))
    assert lower <= min(value, true) and max(value, true) <= upper < 0.04134
    pick(page, "1")
    expect(page.locator("#run td b")).to_have_text(f"{true} K")


def test_empty_pages_commands_name_the_study_as_it_was_given(tmp_path, monkeypatch, opened):
    monkeypatch.chdir(tmp_path)
    Path("my studies").mkdir()

    page = opened(html.write(stored(Path("my studies/new"), studies.STUDY, [])))

    commands = page.locator(".empty pre, .empty code").all_inner_texts()
    assert len(commands) == 5 and {shlex.split(one)[2] for one in commands} == {"my studies/new"}


def test_field_on_a_mesh_is_shown_as_its_mean_and_as_a_slice(tmp_path, opened):
    study, run = tmp_path / "study", vtk_solver.solve(tmp_path / "a", 8, 0.5, Plate(side=8))
    stored(study, "time: {end: 10}\nquantities: {T: {field: T}, probe: {}}\n", [])
    (tmp_path / "points.csv").write_text("run\na\n")
    import_runs(study, tmp_path / "points.csv", [run], lambda share: None)

    page = opened(html.write(study))

    expect(page.locator("#run td", has_text="at the end, mean by volume")).to_have_count(1)
    expect(page.locator("#run .frames")).to_contain_text("The slice is at z = 0, with x to the")
    mean = page.locator("#run .quantity").first
    assert points(mean, ".whole", ".simulated")[0, 0] == pytest.approx(0.5, abs=0.01)
    picture = page.locator("#run [data-part=simulated] canvas")
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    picture.hover(position={"x": 0.47 * box["width"], "y": (1 - 0.56) * box["height"]})
    hottest = vtk_solver.fields(8, 0.5, 10, Plate(side=8).centres)["T"].max()
    shown = re.search(r"about ([\d.]+)", page.locator("#tip").inner_text())
    assert float(shown[1]) == pytest.approx(hottest, abs=0.1)
