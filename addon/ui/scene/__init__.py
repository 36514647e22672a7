"""The operators and the panel that span all effects."""

from .operators import OPERATORS
from .panel import SIGHTLINE_PT_scene

CLASSES = (*OPERATORS, SIGHTLINE_PT_scene)
