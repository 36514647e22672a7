"""Selection of the world that is visible to the camera at the shading point."""

from .._shared.groups import ShaderGroup, Socket, Tree


class Windows(ShaderGroup):
    """A placeholder that the add-on populates with one slot per window."""

    _name = "Sightline Portal Windows"

    def build(self, tree: Tree) -> None:
        for name in ("World", "Distance", "Inside", "Exit"):
            tree.outputs.float(name)
        for name in ("Jump", "Inside Jump"):
            tree.outputs.vector(name)


def get_visible_world() -> tuple[Socket, Socket]:
    """Return the visible world's index (0 for the outer scene) and the offset to its far instance."""
    windows = Windows().out
    is_inside = windows.inside > 0.5
    remains_inside = is_inside * (windows.exit < 1e-9)
    # From inside a world, only a window beyond the exit is visible.
    window_world = windows.world * (1.0 - is_inside).max(windows.distance < windows.exit)
    uses_window = 1.0 - remains_inside
    world_index = window_world * uses_window + windows.inside * remains_inside
    return world_index, windows.jump.scale(uses_window) + windows.inside_jump.scale(remains_inside)
