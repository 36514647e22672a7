"""The stages of a material's chain, in order. This is the only module of `core` that names effects."""

from dataclasses import dataclass
from typing import Literal

type Engine = Literal["CYCLES", "EEVEE"]

ENGINES: tuple[Engine, ...] = ("CYCLES", "EEVEE")


@dataclass(frozen=True)
class Stage:
    """`group_name` is a library group with an input and an output named `Shader`."""

    key: str  # Stored in files.
    group_name: str
    engines: tuple[Engine, ...] = ENGINES
    # Which volumes pass through the group's `Volume` sockets. "UNEVEN" also uses its `Filling` sockets.
    volumes: Literal["NONE", "ALL", "UNEVEN"] = "NONE"
    has_emission: bool = False
    overrides_linked_objects: bool = True


BRIGHTNESS = Stage("BRIGHTNESS", "Sightline Strand Brightness", overrides_linked_objects=False)
DEPTH = Stage("DEPTH", "Sightline Depth Coloring", has_emission=True, overrides_linked_objects=False)
DISSOLVE = Stage("DISSOLVE", "Sightline Dissolve", volumes="UNEVEN", has_emission=True)
REACH = Stage("REACH", "Sightline Portal Reach")
PASSES = Stage("PASSES", "Sightline Portal Passes")
# Cycles moves its rays through the window, and a mask would only slow it down.
PORTAL = Stage("PORTAL", "Sightline Portal Mask", engines=("EEVEE",), volumes="ALL")

STAGES = (BRIGHTNESS, DEPTH, DISSOLVE, REACH, PASSES, PORTAL)
