"""What `check` reports."""

from dataclasses import dataclass

REFRESH = "sightline.refresh"
BAKE = "sightline.bake"
ADD_CAMERA = "object.camera_add"


@dataclass(frozen=True)
class Finding:
    """A cause of a wrong render, and the identifier of the operator that fixes it, if there is one."""

    message: str
    fix: str | None = None
