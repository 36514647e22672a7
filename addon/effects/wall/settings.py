"""A wall's settings. They are custom properties of the wall, apart from `INK`, which each object has."""

from ...core.storage.settings import AnySetting, Setting

INK_COUNT = 4
MIN_RESOLUTION, MAX_RESOLUTION = 16, 8192
MODES = ("OUTLINE", "FILL", "SLAB")

ENABLED = Setting(
    "sightline_enabled", "Enabled", True, "Show this wall's effect. Off keeps the settings and the bake"
)
MODE = Setting(
    "sightline_mode", "Mode", 0, "What a crossing object draws", items=("Outline", "Fill", "Slab Camera")
)
NEAR = Setting("sightline_near", "Near", 0.01, "How far the slab reaches in front of the wall", "DISTANCE")
FAR = Setting("sightline_far", "Far", 0.01, "How far the slab reaches behind the wall", "DISTANCE")
LINE_WIDTH = Setting(
    "sightline_line_width", "Line Width", 0.01, "The width of the outline", "DISTANCE", min=0
)
SPREAD = Setting(
    "sightline_spread", "Spread", 0.1, "How far the ink spreads within its fade time", "DISTANCE", min=0
)
FADE_TIME = Setting(
    "sightline_fade_time",
    "Fade Time",
    2.0,
    "The time until nothing is left of the ink",
    "TIME_ABSOLUTE",
    min=0.01,
)
DRIFT = Setting(
    "sightline_drift", "Drift", (0.0, 0.0), "How fast the ink runs along the wall's X and Y", "VELOCITY"
)
GRAVITY = Setting(
    "sightline_gravity_drift",
    "Gravity Drift",
    0.0,
    "How fast the ink runs down a vertical part of the wall",
    "VELOCITY",
)
SWIRL = Setting("sightline_swirl", "Swirl", 0.0, "How fast eddies stir the ink", "VELOCITY", min=0)
SWIRL_SIZE = Setting(
    "sightline_swirl_size", "Swirl Size", 0.5, "The size of the eddies", "DISTANCE", min=1e-6
)
KEEP_COLORS = Setting(
    "sightline_keep_colors",
    "Color New Ink Only",
    False,
    "Bake the ink colors, so that a keyed color changes only the ink that is drawn from then on",
)

RESOLUTION = Setting(
    "sightline_resolution",
    "Resolution",
    1024,
    "Pixels along the wall's longer side",
    "PIXEL",
    MIN_RESOLUTION,
    MAX_RESOLUTION,
)
OWN_RANGE = Setting("sightline_own_range", "Own Range", False, "Bake a range other than the scene's")
START = Setting("sightline_start", "Start", 1, "The first frame to bake")
END = Setting("sightline_end", "End", 250, "The last frame to bake")
PRE_ROLL = Setting(
    "sightline_pre_roll",
    "Pre-Roll",
    0,
    "Frames to simulate before the first, so that it starts with a trail",
    min=0,
)
DIRECTORY = Setting(
    "sightline_folder",
    "Folder",
    "//sightline_bakes/",
    "The directory for bakes. Each gets a subdirectory",
    "DIR_PATH",
)

DEPTH_COLORING = Setting(
    "sightline_depth_coloring",
    "Depth Coloring",
    True,
    "Color the crossing objects where they meet and pass the wall",
)
BAND_WIDTH = Setting(
    "sightline_band_width", "Band Width", 0.01, "The width of the band at the contact", "DISTANCE", min=0
)
BAND_COLOR = Setting(
    "sightline_band_color", "Band Color", (0.6, 0.85, 1.0), "The color of the band", "COLOR", 0, 1
)
BAND_GLOW = Setting("sightline_band_glow", "Band Glow", 1.5, "How brightly the band shines", min=0)
BEHIND = Setting(
    "sightline_behind",
    "Behind",
    1,
    "How the part behind the wall looks",
    items=("Unchanged", "Tint", "Ghost", "Hide"),
)
TINT_COLOR = Setting(
    "sightline_tint_color", "Tint Color", (0.02, 0.25, 0.8), "The color of a tint or a ghost", "COLOR", 0, 1
)

INK = Setting(
    "sightline_ink", "Ink", 1, "Which of the wall's inks this object draws with", min=1, max=INK_COUNT
)

SLICE_SETTINGS = (MODE, LINE_WIDTH, NEAR, FAR)
INK_SETTINGS = (SPREAD, FADE_TIME, DRIFT, GRAVITY, SWIRL, SWIRL_SIZE, KEEP_COLORS)
BAKE_SETTINGS = (RESOLUTION, OWN_RANGE, START, END, PRE_ROLL, DIRECTORY)
DEPTH_SETTINGS = (DEPTH_COLORING, BAND_WIDTH, BAND_COLOR, BAND_GLOW, BEHIND, TINT_COLOR)
WALL_SETTINGS: tuple[AnySetting, ...] = (
    ENABLED,
    *SLICE_SETTINGS,
    *INK_SETTINGS,
    *BAKE_SETTINGS,
    *DEPTH_SETTINGS,
)

# A wall from version 0.1.0 lacks these until a refresh. No render reads them.
OPTIONAL_SETTINGS = (GRAVITY, KEEP_COLORS)

# The initial value of each length, as a fraction of the wall's size.
SIZE_FRACTIONS = {
    LINE_WIDTH: 1 / 250,
    BAND_WIDTH: 1 / 200,
    NEAR: 0.01,
    FAR: 0.01,
    SPREAD: 0.04,
    SWIRL_SIZE: 0.25,
}
