"""Wall Slice's operators, panel and live preview."""

from .operators import OPERATORS
from .panel import SIGHTLINE_PT_wall

CLASSES = (*OPERATORS, SIGHTLINE_PT_wall)
