"""The slot reader for one wall's depth coloring."""

from nodebpy import shader as s

from .._shared.coordinates import add_slot_inputs, get_source_position, project_onto_axes
from .._shared.groups import ShaderGroup, Tree


class DepthSlot(ShaderGroup):
    """Color the object by its signed distance to one wall."""

    _name = "Sightline Depth Slot"

    def build(self, tree: Tree) -> None:
        center, wall_bit = add_slot_inputs(tree, "Center", "This wall's bit in the object's wall bitmask")
        u, band_width = add_slot_inputs(tree, "U", "Band width")
        v, transparency = add_slot_inputs(tree, "V", "The transparency of the part behind the wall")
        band_color, band_strength = add_slot_inputs(tree, "Contact", "Band strength")
        tint_color, tint = add_slot_inputs(tree, "Behind", "Tint amount")
        previous = {name: tree.inputs.vector(name) for name in ("Band Color", "Tint Color")}
        previous |= {name: tree.inputs.float(name) for name in ("Band", "Tint", "Clear")}
        outputs = {name: tree.outputs.vector(name) for name in ("Band Color", "Tint Color")}
        outputs |= {name: tree.outputs.float(name) for name in ("Band", "Tint", "Clear")}
        is_curved = tree.inputs.float("Is Curved", description="1 if the next inputs replace the rectangle")
        baked_distance, has_baked_distance = (
            tree.inputs.float(name) for name in ("Distance", "Has Distance")
        )

        with s.Frame("Position relative to the wall"):
            offset = get_source_position() - center
            x, y = project_onto_axes(offset, u, v)
            is_assigned = (s.Attribute.instancer("sightline_walls").o.factor / wall_bit).modulo(2.0) > 0.9999
            in_rectangle, plane_distance = abs(x).max(abs(y)) < 1.0, offset.dot(u.cross(v).normalize())
            in_bounds = is_assigned * s.Mix.float(is_curved, in_rectangle, has_baked_distance).o.result_float
            signed_distance = s.Mix.float(is_curved, plane_distance, baked_distance).o.result_float
            band = (
                in_bounds
                * (band_width > 0.0)
                * abs(signed_distance).map_range(band_width * 0.35, band_width * 0.5, 1.0, 0.0)
            )
            is_behind = in_bounds * (signed_distance < 0.0)
        (
            s.Mix.vector(band > 0.0, previous["Band Color"], band_color.scale(band_strength))
            >> outputs["Band Color"]
        )
        s.Mix.vector(is_behind, previous["Tint Color"], tint_color) >> outputs["Tint Color"]
        for name, value in (("Band", band), ("Tint", is_behind * tint), ("Clear", is_behind * transparency)):
            previous[name].max(value) >> outputs[name]


ASSET = DepthSlot
