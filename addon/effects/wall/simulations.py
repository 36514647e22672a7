"""Creates the simulation that fits a wall, for the bake and for the live preview."""

from .gpu_curved import CurvedSimulation
from .gpu_flat import FlatSimulation
from .mesh.atlas import create_charts
from .sampling import Sampler
from .spaces import CurvedSpace, FlatSpace


def create_simulation(sampler: Sampler, resolution: int) -> FlatSimulation | CurvedSimulation:
    space, arguments = sampler.space, (resolution, sampler.spread, sorted(set(sampler.ink_indices.values())))
    if isinstance(space, FlatSpace):
        return FlatSimulation(space.size, *arguments, keeps_colors=sampler.keeps_colors)
    assert isinstance(space, CurvedSpace)
    mesh = space.reference
    charts = create_charts(mesh.points, mesh.triangles, mesh.corner_polygons[mesh.triangle_corners[:, 0]])
    return CurvedSimulation(charts, *arguments, keeps_colors=sampler.keeps_colors)
