"""Step 6: known issues about the same problem."""
