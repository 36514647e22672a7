"""Dissolve's operators and panel."""

from .operators import OPERATORS
from .panel import SIGHTLINE_PT_dissolve

CLASSES = (*OPERATORS, SIGHTLINE_PT_dissolve)
