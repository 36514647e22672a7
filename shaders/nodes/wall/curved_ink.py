"""The template for the group that samples a curved wall's bake."""

from nodebpy import shader as s

from .._shared.groups import ShaderGroup, Socket, Tree
from .ink import LAYER_NODES, add_ink_outputs, sample_layer, set_node_name
from .shell import COLUMNS, COUNT_MODULUS, ROW_LENGTH, ROWS, STATE, WEIGHTS

_MAP_NODES = [f"Map {number}" for number in range(1, 7)]
_DISTANCE_NODES = ("Distance", "Distance Corner", "Distance Size")


def _add_vector(name: str) -> Socket:
    return set_node_name(s.CombineXYZ(), name).o.vector


class CurvedInk(ShaderGroup):
    """Sample one curved wall's baked line and trail, and the distance to its surface."""

    _name = "Sightline Curved Ink"
    _state_nodes = (
        *("Wall", *LAYER_NODES, *_MAP_NODES, "Map Rows", "Corner Counts"),
        *(name + suffix for name in _DISTANCE_NODES for suffix in ("", " Atlas")),
        *("Grid X", "Grid Y", "Grid Z", "Grid Shape"),
    )

    def build(self, tree: Tree) -> None:
        columns, rows, weights, state = (
            s.Attribute.geometry(name).o.vector for name in (COLUMNS, ROWS, WEIGHTS, STATE)
        )
        with s.Frame("The map has the render's mesh, and then the viewport's"):
            counts, map_rows = _add_vector("Corner Counts"), _add_vector("Map Rows")
            is_render_mesh, is_viewport_mesh = (
                abs(state.x - count.modulo(float(COUNT_MODULUS))) < 0.5 for count in (counts.x, counts.y)
            )
            rows = rows + map_rows.x * (1.0 - is_render_mesh)
            is_mapped = is_render_mesh.max(is_viewport_mesh)
        with s.Frame("Each corner has a position, and a UV in two parts"):
            uv = position = None
            second: Socket = None
            for index, axis in enumerate("xyz"):
                column, row, weight = (getattr(each, axis) for each in (columns, rows, weights))
                texel = s.CombineXYZ((column + 0.25) / ROW_LENGTH, (row + 0.5) / map_rows.y, 0.0).o.vector
                first, second = (
                    set_node_name(
                        s.ImageTexture(each, interpolation="Closest"), _MAP_NODES[2 * index + offset]
                    ).o
                    for offset, each in enumerate((texel, texel + (0.5 / ROW_LENGTH, 0.0, 0.0)))  # noqa: RUF005
                )
                parts = s.SeparateColor(first.color).o
                corner_uv = s.CombineXYZ(
                    parts.red + parts.blue / 1024.0, parts.green + first.alpha / 1024.0, 0.0
                )
                corner_uv, corner_position = (
                    corner_uv.o.vector.scale(weight),
                    s.VectorMath.scale(second.color, weight).o.vector,
                )
                uv = corner_uv if uv is None else uv + corner_uv
                position = corner_position if position is None else position + corner_position
        with s.Frame("Only the layer that faces the viewer has ink"):
            is_shown = 1.0 - s.Geometry().o.backfacing * state.z
            # A missing file is magenta, whose alpha is 1. A viewport mesh that the map lacks shows no ink.
            is_missing = (second.alpha > 0.5).max((1.0 - is_mapped) * (1.0 - state.y))
            generated = s.TextureCoordinate().o.generated
            stripe_uv = generated + s.CombineXYZ(0.6 * generated.z, 0.0, 0.0).o.vector
        is_baked, cell_index = add_ink_outputs(
            tree, uv, is_shown * is_mapped, is_missing, stripe_uv, position
        )
        with s.Frame("The distance grid. See addon/effects/wall/mesh/distance.py"):
            shape = _add_vector("Grid Shape")
            row_count = (shape.z - 1.0) * shape.y + 1.0
            corner, size = (
                s.VectorMath.scale(
                    sample_layer(
                        name, s.CombineXYZ(x / shape.x, 1.0 - 0.5 / row_count, 0.0), cell_index, "Closest"
                    ).color,
                    1.0,
                ).o.vector
                for name, x in zip(_DISTANCE_NODES[1:], (0.5, 1.5), strict=True)
            )
            local = set_node_name(s.TextureCoordinate(), "Wall").o.object
            point = s.CombineXYZ(*(local.dot(_add_vector(f"Grid {axis}")) for axis in "XYZ")).o.vector
            fraction = (point - corner) / size
            offsets = abs(fraction - (0.5, 0.5, 0.5))
            # The filter reads one more cell along X and Y.
            offsets = offsets + s.CombineXYZ(1.0 / (shape.x - 1.0), 1.0 / (shape.y - 1.0), 0.0).o.vector
            cell = fraction * (shape - (1.0, 1.0, 1.0))
            layer = cell.z.floor().min(shape.z - 2.0)
            texel = s.CombineXYZ((cell.x + 0.5) / shape.x, (layer * shape.y + cell.y + 0.5) / row_count, 0.0)
            # With Linear, EEVEE selects a mipmap level, which is wrong where the layer changes.
            distances = s.SeparateColor(sample_layer("Distance", texel, cell_index, "Cubic").color).o
            distance = distances.red + (distances.green - distances.red) * (cell.z - layer)
            has_grid = (size.y > 0.0) * (shape.z > 1.0) * is_baked
        distance >> tree.outputs.float("Distance", description="To the surface, and negative behind it")
        (offsets.x.max(offsets.y).max(offsets.z) < 0.5) * has_grid >> tree.outputs.float("Has Distance")


ASSET = CurvedInk
