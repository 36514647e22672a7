"""Hashes of geometry, with which nodes notice an edit that no add-on has seen."""

from nodebpy import geometry as g

from .._shared.groups import Socket


def hash_field(geometry: Socket, domain: str, value: Socket) -> Socket:
    """Return a hash of the field `value` over `domain` of `geometry`. Integer sums are order-independent."""
    total = getattr(value.hash(g.Index()) % 1021, domain).total()
    return getattr(g.SampleIndex, domain).integer(geometry, total, 0).o.value


def hash_curves(curves: Socket) -> Socket:
    """Return a positive hash of the topology and of every attribute of `curves`."""
    total = hash_field(curves, "spline", g.PointsOfCurve().o.total)
    for domain, label in (("point", "Point"), ("spline", "Spline")):
        names = g.GetAttributeNames(curves, filter_domain=True, domain=label).o.names
        loop = g.RepeatZone(g.ListLength.string(names).o.length)
        item = loop.items.integer(total, "Hash")
        name = g.GetListItem.string(names, loop.iteration).o.value
        item.current + hash_field(curves, domain, g.NamedAttribute.vector(name).o.attribute) >> item.next
        total = item.result
    return abs(total % 1_000_000_007) + 1
