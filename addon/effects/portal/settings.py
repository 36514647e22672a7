"""A portal's settings, and the faces of a box."""

from ...core.storage.settings import AnySetting, Setting

MAX_WINDOW_COUNT = 36
RAY_TYPES = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")

# In the order of the box mesh's faces: the outward normal, and the debug color.
FACES = {
    "POS_X": ((1, 0, 0), (1.0, 0.05, 0.05)),
    "NEG_X": ((-1, 0, 0), (0.05, 1.0, 1.0)),
    "POS_Y": ((0, 1, 0), (0.05, 1.0, 0.05)),
    "NEG_Y": ((0, -1, 0), (1.0, 0.05, 1.0)),
    "POS_Z": ((0, 0, 1), (0.05, 0.05, 1.0)),
    "NEG_Z": ((0, 0, -1), (1.0, 1.0, 0.05)),
}
WINDOW_FACE = "POS_Z"  # A single window has one face, whichever one the caller names.


def get_face_label(face: str) -> str:
    return face.replace("POS_", "+").replace("NEG_", "-")


SHOW_WORLDS = Setting(
    "sightline_show_worlds", "Show Worlds", True, "Show this portal's worlds. Off keeps the settings"
)
FACE_COLORS = Setting(
    "sightline_face_colors", "Face Colors", False, "Show each window in a flat color of its own"
)
# A face's number is its index in this menu. A window has only number 1.
CAMERA_INSIDE = Setting(
    "sightline_camera_inside",
    "Camera Inside",
    0,
    "Put the camera in the world behind a face. Auto follows the camera's path through the faces, once baked",
    items=("Auto", *map(get_face_label, FACES)),
)
WALKED_IN = Setting(
    "sightline_walked_in", "Walked In", 0, "The face that the camera has entered through. Keyed by Bake"
)
PANEL_SETTINGS: tuple[AnySetting, ...] = (SHOW_WORLDS, FACE_COLORS, CAMERA_INSIDE)
PORTAL_SETTINGS: tuple[AnySetting, ...] = (*PANEL_SETTINGS, WALKED_IN)
