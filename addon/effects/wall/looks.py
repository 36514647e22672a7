"""Each look is a set of values for the wall material's Look node."""

_WHITE, _BLACK = (1.0, 1.0, 1.0, 1.0), (0.0, 0.0, 0.0, 1.0)
_GLOW = {
    "Ink 1": (0.0, 0.45, 1.0, 1.0),
    "Glow": 1.5,
    "Line Color": _WHITE,
    "Line Tint": 0.25,
    "Line Opacity": 1.0,
    "Trail Opacity": 0.9,
    "Splash": 0.0,
    "Contours": 0.0,
    "Wall Opacity": 0.0,
    **dict.fromkeys(("Color by Age", "Rings", "Ring Speed", "Foam", "Lit"), 0.0),
}
_SOLID = _GLOW | {"Glow": 1.0, "Line Tint": 0.0, "Trail Opacity": 1.0}

LOOKS: dict[str, dict[str, float | tuple[float, ...]]] = {
    "GLOW": _GLOW,
    "CONTOUR": _SOLID | {"Ink 1": (1.0, 0.01, 0.06, 1.0), "Splash": 0.62, "Contours": 11.0},
    "PAINT": _SOLID | {"Ink 1": (1.0, 0.55, 0.0, 1.0), "Splash": 0.12, "Line Color": _BLACK},
    "SMOKE": _GLOW | {"Ink 1": (0.55, 0.5, 0.65, 1.0), "Glow": 1.0, "Line Opacity": 0.0},
    "PAPER": _SOLID | {"Ink 1": (0.01, 0.015, 0.08, 1.0), "Line Color": _BLACK, "Wall Opacity": 1.0},
    "RAINBOW": _SOLID
    | {"Ink 1": _WHITE, "Splash": 0.04, "Color by Age": 1.0, "Rings": 2.0, "Ring Speed": 0.5},
    "FOAM": _SOLID | {"Ink 1": _WHITE, "Line Opacity": 0.8, "Foam": 1.0, "Lit": 0.7},
}

type Stop = tuple[float, tuple[float, ...]]  # A position in a color ramp, and its color.

DEFAULT_RAMP: list[Stop] = [
    (0.0, (1.0, 0.9, 0.5, 1.0)),
    (0.3, (1.0, 0.15, 0.02, 1.0)),
    (1.0, (0.1, 0.0, 0.4, 1.0)),
]
_HUES = ((1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1))
# The ramp over the trail's age, for the looks that use it.
RAMPS: dict[str, list[Stop]] = {"RAINBOW": [(index / 5, (*hue, 1.0)) for index, hue in enumerate(_HUES)]}

DESCRIPTIONS = {
    "GLOW": "A crisp line with a smooth, colored trail",
    "CONTOUR": "White contour lines with a splash of color",
    "PAINT": "Flat paint with a black outline",
    "SMOKE": "A soft trail with no line",
    "PAPER": "Dark ink on a visible wall",
    "RAINBOW": "Rings of color that travel outward as the trail ages",
    "FOAM": "White water that breaks into bubbles",
}
