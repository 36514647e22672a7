"""The parameters of the ink simulation, in scene units and seconds. It imports no Blender module."""

from dataclasses import dataclass
from math import ceil

STEP_SECONDS = 1 / 120  # The longest step of the simulation.
# Ink decays exponentially towards this much below zero, so full ink is gone in exactly the fade time.
_UNDERSHOOT = 0.04
_TEXELS_PER_SPREAD = 8


@dataclass(frozen=True)
class InkParameters:
    mode: str
    line_width: float
    near: float
    far: float
    spread: float
    fade_time: float
    drift: tuple[float, ...]
    swirl: float
    swirl_size: float
    colors: tuple[tuple[float, ...], ...] = ()  # Of each ink, if the trail keeps them.

    @property
    def has_flow(self) -> bool:
        return bool(self.swirl or any(self.drift))

    def get_color(self, ink_index: int) -> tuple[float, ...]:
        return self.colors[ink_index] if self.colors else ()

    @property
    def depth_range(self) -> tuple[float, float]:
        """The lowest and the highest z that draws, in wall space."""
        return (-self.far, self.near) if self.mode == "SLAB" else (0.0, 0.0)

    def compute_fade(self, seconds: float) -> tuple[float, float]:
        """Return a factor and an offset: after `seconds`, the ink is `ink * factor - offset`."""
        factor = (_UNDERSHOOT / (1 + _UNDERSHOOT)) ** (seconds / self.fade_time)
        return factor, _UNDERSHOOT * (1 - factor)

    def compute_variance(self, seconds: float) -> float:
        return self.spread**2 * seconds / self.fade_time


def count_steps(seconds: float) -> int:
    return max(ceil(seconds / STEP_SECONDS - 0.01), 1)


def compute_image_size(wall_size: tuple[float, float], resolution: int) -> tuple[int, int]:
    width, height = (max(round(resolution * side / max(wall_size)), 1) for side in wall_size)
    return width, height


def compute_trail_size(wall_size: tuple[float, float], spread: float) -> tuple[int, int]:
    """The trail's grid follows `spread`, never the resolution, so every resolution gets the same ink."""
    resolution = _TEXELS_PER_SPREAD * max(wall_size) / max(spread, 1e-9)
    return compute_image_size(wall_size, min(max(round(resolution), 256), 1024))
