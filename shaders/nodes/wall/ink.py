"""The template for the per-wall group that samples the wall's bake."""

from typing import Literal

from nodebpy import shader as s

from .._shared.groups import Node, ShaderGroup, Socket, Tree

INK_COUNT = 4
# The state nodes that `add_ink_outputs` creates.
LAYER_NODES = (
    *("Several Inks", "Baked", "Cell", "Line", "Line Atlas", "Trail", "Trail Atlas"),
    *("Stale", "Age", "Age Atlas", "Has Age", "Has Colors"),
)


class Atlas(ShaderGroup):
    """Map a UV to one frame's cell in a packed bake. With 0 columns, the image is a sequence."""

    _name = "Sightline Ink Atlas"

    def build(self, tree: Tree) -> None:
        uv = tree.inputs.vector("Vector")
        cell_index = tree.inputs.float("Cell")
        grid = tree.inputs.vector("Grid", description="Columns and rows")
        region_origin = tree.inputs.vector(
            "Low", description="The lower corner of the wall region that a cell stores"
        )
        region_size = tree.inputs.vector(
            "Size", (1.0, 1.0, 1.0), description="The size of the wall region that a cell stores"
        )
        border = tree.inputs.vector("Border", description="The fraction of a cell that is edge padding")

        cell_uv = (
            ((uv - region_origin) / region_size)
            .max(border)
            .min(s.CombineXYZ(1.0, 1.0, 0.0).o.vector - border)
        )
        row = ((cell_index + 0.5) / grid.x).floor()
        atlas_uv = (cell_uv + s.CombineXYZ(cell_index - row * grid.x, row, 0.0)) / grid
        s.Mix.vector(grid.x > 0.5, uv, atlas_uv) >> tree.outputs.vector("Vector")


class Channels(ShaderGroup):
    """Decode a texel. Ink is stored at half strength, to be distinct from missing-texture magenta."""

    _name = "Sightline Ink Channels"

    def build(self, tree: Tree) -> None:
        color = tree.inputs.color("Color")
        alpha = tree.inputs.float("Alpha")
        has_multiple_inks = tree.inputs.float(
            "Several Inks", description="0 for a single-ink bake, which is grayscale without alpha"
        )

        channels = s.SeparateColor(color).o
        encoded = [
            channels.red,
            channels.green * has_multiple_inks,
            channels.blue * has_multiple_inks,
            alpha * has_multiple_inks,
        ]
        for number, value in enumerate(encoded, start=1):
            (value * 2.0).clamp() >> tree.outputs.float(f"Ink {number}")
        (channels.red > 0.75) >> tree.outputs.float("Missing")


def set_node_name(node: Node, name: str) -> Node:
    """Set the name and label of `node` to `name`, by which the add-on finds and configures it."""
    node.node.name = node.node.label = name
    return node


def sample_layer(
    name: str, uv: Socket, cell_index: Socket, interpolation: Literal["Linear", "Closest", "Cubic"]
) -> Socket:
    """Return the outputs of the image node `name`, which reads a sequence or a packed bake."""
    atlas = set_node_name(Atlas(Vector=uv, Cell=cell_index), f"{name} Atlas")
    return set_node_name(s.ImageTexture(atlas, interpolation=interpolation, extension="EXTEND"), name).o


def add_ink_outputs(
    tree: Tree, uv: Socket, mask: Socket, is_missing: Socket, stripe_uv: Socket, position: Socket
) -> tuple[Socket, Socket]:
    """Add the outputs that flat and curved walls share. Returns whether there is a bake, and its cell."""
    has_multiple_inks, is_baked, cell_index, has_age, has_colors = (
        set_node_name(s.Value(0.0), name).o.value
        for name in ("Several Inks", "Baked", "Cell", "Has Age", "Has Colors")
    )
    # A file that links this group cannot change it, but can set a custom property of its own scene.
    is_baked = is_baked * (1.0 - set_node_name(s.Attribute.view_layer(""), "Stale").o.factor)
    layers, strengths = {}, {}
    for name in ("Line", "Trail"):
        with s.Frame(name):
            image = sample_layer(name, uv, cell_index, "Linear" if name == "Line" else "Cubic")
            layer: Socket = Channels(
                Color=image.color, Alpha=image.alpha, **{"Several Inks": has_multiple_inks}
            ).o
            layers[name], strengths[name] = layer, layer[0].max(layer[1]).max(layer[2]).max(layer[3])
    line, trail = layers.values()
    with s.Frame("Age and color, stored times an eighth of the trail"):
        image = sample_layer("Age", uv, cell_index, "Cubic")
        red = s.SeparateColor(image.color).o.red
        scale = 8.0 / (trail[0] + trail[1] + trail[2] + trail[3])
        # Without this layer, the age is the time in which full ink fades to the trail's strength.
        estimate = (1.04 / (strengths["Trail"] + 0.04)).log(26.0)
        stored = (red + (image.alpha - red) * has_colors) * scale
        age = (estimate + (stored - estimate) * has_age).clamp()
    for name, strength in strengths.items():
        strength * mask * is_baked >> tree.outputs.float(name)
    ink_weights = [line[index] + trail[index] for index in range(INK_COUNT)]
    total_weight = ink_weights[0] + ink_weights[1] + ink_weights[2] + ink_weights[3]
    for number, weight in enumerate(ink_weights, start=1):
        weight / total_weight >> tree.outputs.float(f"Share {number}")
    is_missing = line.missing.max(trail.missing).max((red > 0.75) * has_age).max(is_missing)
    is_missing.max(1.0 - is_baked) >> tree.outputs.float("Missing")
    stripe_uv >> tree.outputs.vector("UV")
    age >> tree.outputs.float("Age", description="The trail's age, as a fraction of the fade time")
    s.VectorMath.scale(image.color, scale) >> tree.outputs.color("Trail Color")
    has_colors >> tree.outputs.float("Has Trail Color")
    position >> tree.outputs.vector("Position", description="It sticks to the wall, whose size is 1")
    return is_baked, cell_index


class Ink(ShaderGroup):
    """Sample one wall's baked line and trail, for use in any material."""

    _name = "Sightline Ink"
    _state_nodes = ("Wall", "Bounds", *LAYER_NODES, "Aspect")

    def build(self, tree: Tree) -> None:
        with s.Frame("Position on the wall"):
            # The wall itself uses its own object coordinates, which are also valid for its instances.
            is_wall = s.Attribute.object("sightline_is_wall").o.factor
            local_position = s.Mix.vector(
                is_wall,
                set_node_name(s.TextureCoordinate(), "Wall").o.object,
                s.TextureCoordinate().o.object,
            )
            uv = set_node_name(s.Mapping(local_position, vector_type="TEXTURE"), "Bounds").o.vector
            in_bounds = (uv.x > -1e-4) * (uv.x < 1.0001) * (uv.y > -1e-4) * (uv.y < 1.0001)
            position = uv * set_node_name(s.CombineXYZ(1.0, 1.0, 0.0), "Aspect").o.vector
        add_ink_outputs(tree, uv, in_bounds, 0.0, uv, position)


ASSET = Ink
