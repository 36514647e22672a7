"""The lookup of the rendered scene's rows in a motion blur bake or an instance bake."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree

_MAX_ENTRY_LENGTH = 200
_MISSING_ENTRY = ";0 0 0 0 0 1 0 0 "


class TableLookup(GeometryGroup):
    """Find a bake's row for the scene and the frame."""

    _name = "Sightline Hair Table Lookup"

    def build(self, tree: Tree) -> None:
        table = tree.inputs.string(
            "Table",
            description="For each scene: a semicolon, its token, the offset, the column count, the first "
            "and last time, the frames per row, and the shutter's length and position",
        )
        helper = tree.inputs.object(
            "Bake",
            description="Its location is the frame, the scene's token and the shutter's length, and its X "
            "scale is the shutter's position plus 1",
        )

        driven = g.ObjectInfo(helper).o
        frame, token, length = driven.location.x, round(driven.location.y), driven.location.z
        position = driven.scale.x - 1.0

        with g.Frame("A scene with no entry of its own reads that of token 0"):
            entries = g.FormatString("{table}" + _MISSING_ENTRY, items={"table": table}).o.string
            own = g.FindInString(entries, g.FormatString(";{token} ", items={"token": token}).o.string).o
            start = (own.count > 0).switch.integer(
                g.FindInString(entries, ";0 ").o.first_found, own.first_found
            )
            fields = g.SplitString(g.SliceString(entries, start, _MAX_ENTRY_LENGTH).o.string, " ").o.list
            texts = [g.GetListItem.string(fields, index).o.value for index in range(1, 8)]
            offset, column_count = (g.StringToValue.integer(text).o.value for text in texts[:2])
            first, last, frames_per_row, baked_length, baked_position = (
                g.StringToValue.float(text).o.value for text in texts[2:]
            )
        with g.Frame("The row, and whether the bake covers this time and shutter"):
            row = g.FloatToInteger((frame - first) / frames_per_row, rounding_mode="FLOOR").o.integer
            is_same_shutter = (abs(length - baked_length) < 1e-5) & (abs(baked_position - position) < 0.5)

        point_count = g.DomainSize(driven.geometry, component="POINTCLOUD").o.point_count
        first_index = offset + row * column_count
        is_covered = (frame > first) & (frame < last) & (first_index < point_count)

        first_index >> tree.outputs.integer("First Index")
        column_count >> tree.outputs.integer("Column Count")
        is_covered >> tree.outputs.boolean("Covers Frame")
        is_same_shutter >> tree.outputs.boolean("Same Shutter")
        driven.geometry >> tree.outputs.geometry("Points")
