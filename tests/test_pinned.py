"""Every method gives the outputs that were pinned: to the bit, where rounding is the same."""

import numpy as np
import pins
import pytest

from seesaw.method.skipgram import SkipGram

CASES = pins.cases()


@pytest.fixture(scope="module")
def backbone_folder(tmp_path_factory):
    pins.write_backbone(folder := tmp_path_factory.mktemp("pins"))
    return folder


@pytest.fixture(scope="module")
def pinned():
    return pins.Pins()


@pytest.mark.parametrize("case", CASES)
def test_a_case_gives_its_pinned_outputs(case, pinned, backbone_folder):
    outputs, sketches = pins.run(CASES[case], backbone_folder)
    assert not pinned.stale_steps(sketches), "a step's result changed, so raise its version"
    assert {f"{case}: {name}" for name in outputs} == {
        name for name in pinned.outputs if name.startswith(f"{case}: ")
    }
    for name, found in outputs.items():
        expected, tolerance = pinned.outputs[f"{case}: {name}"], pinned.tolerance(case, name)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)


def test_a_step_that_changes_is_stale_until_its_version_is_raised(
    pinned, backbone_folder, monkeypatch
):
    def doubled(*arguments):
        result = train(*arguments)
        result.arrays["vectors"] *= 2
        return result

    train, case = SkipGram.train, CASES["deepwalk"]
    monkeypatch.setattr(SkipGram, "train", doubled)
    assert pinned.stale_steps(pins.run(case, backbone_folder)[1]) == ["skipgram"]
    monkeypatch.setattr(SkipGram, "version", SkipGram.version + 1)
    assert pinned.stale_steps(pins.run(case, backbone_folder)[1]) == []
