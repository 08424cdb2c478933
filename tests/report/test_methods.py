from steer import Study


def test_study_and_forecast_have_their_notebook_methods(toy):
    study = Study.open(toy)

    figure = study.forecast({"power": 75, "rate": 0.4}).plot()

    assert len(study.to_pandas()) == study.to_xarray().sizes["run"] == 32
    assert any(line.get_linestyle() == "--" for line in figure.axes[0].lines)
