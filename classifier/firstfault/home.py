"""Where a user's additions live: taught examples and imported issues."""

import os
from functools import cache
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    if chosen := os.environ.get("FIRSTFAULT_HOME"):
        return Path(chosen)
    return _default_home()


@cache
def _default_home() -> Path:
    return user_data_path("firstfault", appauthor=False)
