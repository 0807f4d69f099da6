"""Runs a job as if nothing stood around it, and diagnoses it if it fails. docs/run.md is the manual.

The process that holds the job's output never loads the model: a reader process does, whose death is harmless.
"""
