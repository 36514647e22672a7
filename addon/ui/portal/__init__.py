"""Portal's operators and panel."""

from .operators import OPERATORS
from .panel import SIGHTLINE_PT_portal

CLASSES = (*OPERATORS, SIGHTLINE_PT_portal)
