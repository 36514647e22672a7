"""Base classes for library groups. The first line of a group's docstring is its tooltip."""

from typing import Any, cast

from nodebpy import TreeBuilder
from nodebpy.builder import CustomGeometryGroup, CustomShaderGroup

# nodebpy's overloaded operators and dynamic accessors cannot be type-checked.
type Socket = Any
type Node = Any
type Tree = Any


class _LibraryGroup:
    _name: str
    # The names of the nodes whose values are settings or bake state. An upgrade carries them over.
    _state_nodes: tuple[str, ...] = ()

    @property
    def out(self) -> Socket:
        """The output sockets, whose types depend on the group's interface and are not known statically."""
        return cast(Any, self).o

    def build(self, tree: Tree) -> None:
        """Create the nodes in `tree`. Only append sockets: saved files identify them by creation order."""
        raise NotImplementedError

    def _build_group(self, tree: TreeBuilder[Any]) -> None:
        self.build(tree)
        tree.tree.description = (type(self).__doc__ or "").partition("\n")[0].removesuffix(".")
        tree.tree["sightline_source"] = self._name
        if self._state_nodes:
            tree.tree["sightline_state_nodes"] = "\n".join(
                tree.tree.nodes[name].name for name in self._state_nodes
            )


class GeometryGroup(_LibraryGroup, CustomGeometryGroup):
    _color_tag = "GEOMETRY"


class ShaderGroup(_LibraryGroup, CustomShaderGroup):
    pass


def add_factor_input(tree: Tree, name: str, default: float, description: str) -> Socket:
    return tree.inputs.float(name, default, description, min_value=0.0, max_value=1.0, subtype="FACTOR")


def add_nonnegative_input(tree: Tree, name: str, default: float, description: str) -> Socket:
    return tree.inputs.float(name, default, description, min_value=0.0)
