"""The language study's plan, and its published rows."""

from pathlib import Path

import pytest

from gtl.language_bench import Bench
from gtl.language_presets import PRESETS
from gtl.language_study import _longer_runs, _main_runs, _Study
from gtl.runs import read_rows, record, results_file


def study_of(scale, out):
    return _Study(Bench(PRESETS["cpu"], scale, None, Path()), out)


def test_every_method_gets_as_many_trials():
    for scale in (scale for preset in PRESETS.values() for scale in preset.scales):
        for n in scale.limits:
            assert len({len(scale.grid(method, n)) for method in scale.grids}) == 1


def test_later_seeds_reuse_the_setting_of_their_own_size(tmp_path):
    study = study_of(PRESETS["cpu"].scales[1], tmp_path / "rows.json")
    record(study.out, "", [(study.key("main", "finetune", 0, 50), lambda: {"setting": 7.0})])
    assert study.settings("finetune", 50) == (7.0,)
    assert study.settings("finetune", 800) == (5e-5, 1.5e-4)


@pytest.mark.parametrize("scale", PRESETS["cpu"].scales, ids=lambda scale: scale.name)
def test_each_planned_run_is_published_once_and_was_tuned_as_planned(scale):
    study = study_of(scale, results_file("language"))
    rows = read_rows(study.out)[1]
    for key, _ in _main_runs(study):
        (row,) = [row for row in rows if key.items() <= row.items()]
        if n := key["n_target"]:
            tunes = key["seed"] == 0 and n <= scale.tuned_up_to
            assert tuple(row["tried"]) == (scale.grid if tunes else study.settings)(key["method"], n)


@pytest.mark.parametrize("scale", PRESETS["cpu"].scales, ids=lambda scale: scale.name)
def test_longer_runs_change_only_the_step_limit(scale):
    study = study_of(scale, results_file("language"))
    rows, runs = read_rows(study.out)[1], list(_longer_runs(study))
    assert len(runs) == 2 * (scale.seeds + 1)
    for key, _ in runs:
        longer, main = (
            row for part in ("longer", "main") for row in rows if (key | {"part": part}).items() <= row.items()
        )
        assert (longer["step_limit"], longer["setting"]) == (4 * main["step_limit"], main["setting"])
