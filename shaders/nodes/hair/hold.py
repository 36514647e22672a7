"""The first modifier of a groom that has a cache."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree
from ._cache import CACHE_ITEM
from ._hashing import hash_curves
from ._strands import FINGERPRINT, PROBE_INDEX, get_strand_count

_CHECK_COUNT = 16


class Hold(GeometryGroup):
    """While the cache is current, pass it on in place of the guides, so that nothing is generated."""

    _name = "Sightline Hair Hold"

    def build(self, tree: Tree) -> None:
        def add_input(socket_type: str, name: str) -> Socket:
            return getattr(tree.inputs, socket_type)(name, hide_in_modifier=True, structure_type="SINGLE")

        hair = tree.inputs.geometry("Geometry")
        # False without the Load modifier, which would leave the groom empty.
        in_render = tree.inputs.boolean("Ready in Render", hide_in_modifier=True)
        in_viewport = tree.inputs.boolean("Ready in Viewport", hide_in_modifier=True)
        output = tree.outputs.geometry("Geometry")
        cache_object, is_bypassed = add_input("object", "Cache"), add_input("boolean", "Bypassed")
        guide_hash = add_input("integer", "Guide Hash")  # 0 accepts any guides.
        material, sets_material = add_input("material", "Material"), add_input("boolean", "Sets Material")
        viewport_amount = add_input("float", "Viewport Amount")
        keeps_probes, outputs_hash = add_input("boolean", "Keeps Probes"), add_input("boolean", "Output Hash")
        # Only the add-on reads these three. A library override would not save a custom property.
        add_input("boolean", "Packed")
        add_input("string", "Cached Modifiers")
        add_input("string", "Gated Modifiers")
        # Drivers compare the cached modifiers' inputs with the values that the cache was made with.
        changes = [add_input("boolean", f"Changed {index + 1}") for index in range(_CHECK_COUNT)]
        # A library override has no gates. With no surface, Blender's generators do nothing.
        drops_surface = add_input("boolean", "Drops Surface")

        is_viewport, cache = g.IsViewport().o.is_viewport, g.ObjectInfo(cache_object).o.geometry
        with g.Frame("Whether the cache is current"):
            is_ready = is_viewport.switch.boolean(in_render, in_viewport) & ~is_bypassed
            for is_changed in changes:
                is_ready = is_ready & ~is_changed
            current_hash = hash_curves(hair)
            has_same_guides = (guide_hash > 0).switch.boolean(
                True, g.Compare.integer.equal(current_hash, guide_hash)
            )
            is_current = (is_ready & (get_strand_count(cache) > 0)).switch.boolean(False, has_same_guides)
        with g.Frame("The cache has the strands of a render"):
            is_shown = g.RandomValue.float(id=g.Index(), seed=104729).o.value <= viewport_amount
            shown = is_viewport.switch.geometry(cache, g.DeleteGeometry.spline(cache, ~is_shown))
            without_probes = g.RemoveNamedAttribute(shown, pattern_mode="Wildcard", name=PROBE_INDEX + "*")
            shown = (keeps_probes & ~is_viewport).switch.geometry(without_probes, shown)
            shown = sets_material.switch.geometry(shown, g.SetMaterial(shown, material=material))
        bundle = drops_surface.switch.bundle(hair.bundle(), None)
        held = g.SetGeometryBundle(bundle=bundle.store(CACHE_ITEM, shown.set_bundle(hair.bundle())))
        with g.Frame("Output for the add-on's bake"):
            hash_point = g.StoreNamedAttribute.point.integer(
                g.Points(1), name=FINGERPRINT, value=current_hash
            )
        outputs_hash.switch.geometry(is_current.switch.geometry(hair, held), hash_point) >> output


ASSET = Hold
