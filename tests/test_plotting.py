import matplotlib.pyplot as plt
import pytest

from steer import SteerError, Study, plotting
from steer.study.store import Store
from tests.report import studies


def test_plot_has_the_forecast_dashed_in_its_band_after_solid_rows():
    name = r"$\notmath{$"
    run = studies.stopped(1, {name: studies.warming(60)})

    figure = plotting.figure(run.forecast, run.rows.times, run.rows.values)

    figure.canvas.draw()
    solid, dashed = (axes := figure.axes[0]).lines
    assert (solid.get_linestyle(), dashed.get_linestyle()) == ("-", "--")
    assert solid.get_xdata()[-1] == dashed.get_xdata()[0] == 4
    top = axes.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == run.forecast.upper[name][-1] and axes.get_title("left") == name
    plt.close(figure)
    with pytest.raises(SteerError, match="one row for each time"):
        plotting.figure(run.forecast, [0, 1], run.rows.values)


def test_plot_of_fields_has_their_last_frames(tmp_path):
    forecast = Store(studies.of_fields(tmp_path / "fields")).load("cut").forecast

    figure = plotting.figure(forecast)

    panels = {axes.get_title("left"): axes for axes in figure.axes}
    assert (
        panels["heat, forecast for 10"].images[0].get_array() == forecast.mean["heat"][-1]
    ).all()
    assert (panels["wall, forecast for 10"].lines[0].get_ydata() == forecast.mean["wall"][-1]).all()
    plt.close(figure)


def test_forecast_of_a_study_plots_itself(toy):
    figure = Study.open(toy).forecast({"power": 75, "rate": 0.4}).plot()

    assert any(line.get_linestyle() == "--" for line in figure.axes[0].lines)
    plt.close(figure)
