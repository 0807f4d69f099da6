"""Turns the rows of `firstfault batch` into one page: what fails, how often, and where."""
