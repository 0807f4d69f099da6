"""Step 3: the lines that matter become events."""
