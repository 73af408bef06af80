"""Places on the user's disk, and names there that are no content."""

import os
import re
from pathlib import Path

STUDY_MARKER = "civ-scaling.json"  # a folder that holds this is a study's
SYSTEM_FILES = {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "icon\r"}  # in lower case


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name like `~$draft.txt`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def slug(name: str) -> str:
    """A name that is safe as part of a file name on any system."""
    return re.sub(r"[\W_]+", "-", name.lower())[:40].strip("-")
