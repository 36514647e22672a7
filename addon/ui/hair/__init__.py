"""Hair Cull's operators and panel."""

from .operators import OPERATORS
from .panel import SIGHTLINE_PT_hair

CLASSES = (*OPERATORS, SIGHTLINE_PT_hair)
