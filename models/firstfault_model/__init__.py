"""The trained bundle that ships with firstfault."""

from pathlib import Path

BUNDLE = Path(__file__).parent / "bundle"
