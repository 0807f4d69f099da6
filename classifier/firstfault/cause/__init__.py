"""Step 5: the events become a story, with one first fault."""
