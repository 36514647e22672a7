"""The slot reader for one window of the portal mask."""

from nodebpy import shader as s

from .._shared.coordinates import add_slot_inputs
from .._shared.groups import ShaderGroup, Tree
from ._window import intersect_window


class WindowSlot(ShaderGroup):
    """Select this window's world if the view ray enters it, and enters no window nearer the camera."""

    _name = "Sightline Window Slot"

    def build(self, tree: Tree) -> None:
        inputs, outputs = tree.inputs, tree.outputs
        center, world_index = add_slot_inputs(
            tree, "Center", "The index of the window's world, or 0 if it is disabled"
        )
        u, is_entered = add_slot_inputs(tree, "U", "1 if the camera has entered through this window")
        v, is_mirrored = add_slot_inputs(tree, "V", "1 if the cross product of U and V points backward")
        offset, _ = add_slot_inputs(tree, "Offset", "Unused")
        shape = inputs.float("Shape", 1.0, "Greater than 0.5 inside the shape of a non-rectangular window")
        visible_world, best_distance, visible_offset = (
            inputs.float("World"),
            inputs.float("Distance"),
            inputs.vector("Jump"),
        )
        inside_world, exit_distance, inside_offset = (
            inputs.float("Inside"),
            inputs.float("Exit"),
            inputs.vector("Inside Jump"),
        )

        distance, faces_camera, x, y = intersect_window(center, u, v)
        from_front = abs(faces_camera - is_mirrored)
        intersects = (distance < s.CameraData().o.view_distance) * (abs(x).max(abs(y)) < 1.0) * (shape > 0.5)
        with s.Frame("Rays that enter the window"):
            is_selected = intersects * from_front * (distance > best_distance) * (world_index > 0.5)
            s.Mix.float(is_selected, visible_world, world_index) >> outputs.float("World")
            s.Mix.float(is_selected, best_distance, distance) >> outputs.float("Distance")
            s.Mix.vector(is_selected, visible_offset, offset) >> outputs.vector("Jump")
        with s.Frame("Rays that exit, after the camera has entered"):
            inside_world.max(is_entered * world_index) >> outputs.float("Inside")
            exit_distance.max(is_entered * intersects * (1.0 - from_front) * distance) >> outputs.float(
                "Exit"
            )
            s.Mix.vector(is_entered, inside_offset, offset) >> outputs.vector("Inside Jump")


ASSET = WindowSlot
