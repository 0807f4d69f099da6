"""Where a user's additions live: taught examples and imported issues."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("FIRSTFAULT_HOME"):
        return Path(chosen)
    from platformdirs import user_data_path

    return user_data_path("firstfault", appauthor=False)
