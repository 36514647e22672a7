"""API calls with invalid arguments raise SightlineError and change nothing."""

import pytest
from bl_ext.user_default import sightline
from support.snapshots import capture_snapshot, find_differences


@pytest.mark.parametrize(
    ("invalid_inputs", "message"),
    [
        ({"Thick": 1}, 'no input "Thick"'),
        ({"Thickness": "thin"}, "cannot be 'thin'"),
        ({"Thickness": float("nan")}, "finite number, got nan"),
        ({"Thickness": -5}, "from 0 to .*, got -5"),
    ],
)
def test_invalid_input_changes_nothing(invalid_inputs, message):
    frame_modifier = sightline.portal_box_add().modifiers[0]
    with pytest.raises(sightline.SightlineError, match=message):
        sightline.set_inputs(frame_modifier, {"Solid Faces": True, **invalid_inputs})
    assert not sightline.get_input(frame_modifier, "Solid Faces")


def test_invalid_color_changes_no_other_input():
    look = sightline.wall_look(sightline.wall_add())
    before = look.inputs["Ink 1"].default_value[:]
    with pytest.raises(sightline.SightlineError, match="Line Color"):
        sightline.set_inputs(look, {"Ink 1": (1, 0, 0, 1), "Line Color": (1, 0)})
    assert look.inputs["Ink 1"].default_value[:] == before


@pytest.mark.parametrize("add_effect", [sightline.wall_add, sightline.portal_box_add])
@pytest.mark.parametrize("location", [(1, 2), (0, 0, float("nan")), (1e39, 0, 0)])
def test_invalid_location_adds_nothing(add_effect, location):
    before = capture_snapshot()
    with pytest.raises(sightline.SightlineError, match="location must be 3 finite numbers"):
        add_effect(location=location)
    assert find_differences(before) == {}
