"""Learns a site's own failures from one example each, with no training. docs/teaching.md is the manual."""

from firstfault.teaching.store import Example, forget, stored_examples
from firstfault.teaching.teacher import teach

__all__ = ["Example", "forget", "stored_examples", "teach"]
