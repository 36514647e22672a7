"""Each target's settings are custom properties of its hole. The look is one node that all materials share."""

from ...core.storage.settings import Setting

OPTIONS_OPERATOR = "sightline.dissolve_options"  # It fixes a finding by exempting the object.
MAX_TARGET_COUNT = 16
# Each occluder costs two, and Cycles renders black beyond its default of eight.
MIN_TRANSPARENT_BOUNCES = 64

ENABLED = Setting("sightline_enabled", "Enabled", True, "Open this target's hole. Off keeps the settings")
FADE = Setting("sightline_fade", "Fade", 1.0, "How far open the hole is", "FACTOR", 0, 1)
RADIUS = Setting(
    "sightline_radius", "Radius", 1.0, "The radius of the hole, at the target's distance", "DISTANCE", min=0
)
HEIGHT = Setting(
    "sightline_height",
    "Height",
    1.8,
    "The target's height, which tells the floor guard where its feet are",
    "DISTANCE",
    min=0,
)
WIDTH = Setting(
    "sightline_width",
    "Width",
    0.6,
    "The target's width. The floor guard keeps steps beyond it",
    "DISTANCE",
    min=0,
)
DEPTH_MARGIN = Setting(
    "sightline_depth_margin",
    "Depth Margin",
    0.1,
    "How far in front of the target a surface must be to open",
    "DISTANCE",
)
FLOOR_GUARD = Setting(
    "sightline_floor_guard", "Floor Guard", True, "Keep the ground, slopes and stairs under the target"
)
MODE_DESCRIPTIONS = {
    "HOLE": "Open a noisy hole around the target",
    "OBJECT": "Dissolve each object that hides the target whole",
    "CUTAWAY": "Remove everything above the target's storey, and drop the walls on the camera's side",
}
HOLE_MODE, OBJECT_MODE, CUTAWAY_MODE = range(3)
MODE = Setting(
    "sightline_mode", "Mode", 0, "How occluders open", items=tuple(map(str.title, MODE_DESCRIPTIONS))
)
# The default is that of a hole from before this setting. A new hole has it on.
OCCLUDERS_ONLY = Setting(
    "sightline_occluders_only", "Occluders Only", False, "Open an object only while it hides the target"
)
CUTAWAY_RADIUS = Setting(
    "sightline_cutaway_radius",
    "Cutaway Radius",
    9.0,
    "How far around the target the cutaway reaches",
    "DISTANCE",
    min=0,
)
STUB_HEIGHT = Setting(
    "sightline_stub_height",
    "Stub Height",
    0.35,
    "The height above the ground to which the cutaway drops walls",
    "DISTANCE",
    min=0,
)
USE_EDGE_COLOR = Setting(
    "sightline_use_edge_color", "Own Edge Color", False, "Use this target's Edge Color in place of the look's"
)
EDGE_COLOR = Setting(
    "sightline_edge_color", "Edge Color", (0.05, 0.5, 1.0), "The color of this target's edge", "COLOR", min=0
)
USE_AUTO_FADE = Setting(
    "sightline_use_auto_fade", "Use Auto Fade", False, "Open the hole only while the target is hidden"
)
AUTO_FACTOR = Setting(
    "sightline_auto_factor",
    "Auto Factor",
    1.0,
    "Keyed by Auto Fade, and multiplied with Fade",
    "FACTOR",
    0,
    1,
)

SHAPE_SETTINGS = (FADE, RADIUS, HEIGHT, WIDTH, DEPTH_MARGIN, FLOOR_GUARD)
CUTAWAY_SETTINGS = (CUTAWAY_RADIUS, STUB_HEIGHT)
HOLE_SETTINGS = (
    *(ENABLED, *SHAPE_SETTINGS, USE_AUTO_FADE, AUTO_FACTOR),
    *(MODE, OCCLUDERS_ONLY, *CUTAWAY_SETTINGS, USE_EDGE_COLOR, EDGE_COLOR),
)
RADIUS_FACTOR = 1.08  # A margin for limbs that move beyond the bounds measured at one frame.

_BURN = {"Softness": 0.0, "Ghost": 0.0, "Noise Amount": 0.35, "Edge Width": 0.06}
_CLEAN = _BURN | {"Noise Amount": 0.0, "Edge Width": 0.0}
PRESETS = {
    "BURN": _BURN,
    "DITHER": _CLEAN | {"Softness": 0.5, "Noise Amount": 0.1},
    "CLEAN": _CLEAN,
    "GHOST": _CLEAN | {"Softness": 0.25, "Ghost": 0.25},
}

PRESET_DESCRIPTIONS = {
    "BURN": "A ragged hole with a glowing edge",
    "DITHER": "A hole that fades out softly",
    "CLEAN": "A plain round cut",
    "GHOST": "A faint wall stays in front of the target",
}
