from averaging import simulation


def test_intervals_cover_where_a_selected_models_do_not(monkeypatch):
    monkeypatch.setattr(simulation, "PREDICTORS", 10)
    monkeypatch.setattr(simulation, "NAMES", simulation.NAMES[:10])
    found = simulation.coverage(simulation.from_prior, 50, ["bic"])
    _, means, cases, width = found["average"]
    assert 0.92 < means < 0.985
    assert 0.93 < cases < 0.975
    assert found["bic"][1] < means - 0.05
    assert width < found["full"][3]
