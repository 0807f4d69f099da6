"""Builds, calibrates, exports and evaluates model bundles."""
