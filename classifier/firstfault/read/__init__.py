"""Step 1: files, folders and streams become excerpts of bounded size."""
