"""What the handlers have seen and the polling timer has not yet acted on."""

from dataclasses import dataclass


@dataclass
class RenderEvent:
    """A render from the interface. Its thread writes only this."""

    scene_uid: int
    precedes_update: bool  # It started before the effects had followed the last edit.
    change_count: int  # Of the automatic updates until then.
    frame_count: int = 0
    is_reported: bool = False


@dataclass
class Events:
    edit_timestamp: float = 0.0
    has_edit: bool = False
    has_scene_edit: bool = False
    has_undo: bool = False
    affects_bakes: bool = False
    render: RenderEvent | None = None


events = Events()
