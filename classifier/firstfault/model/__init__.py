"""Step 4: the trained bundle says what each event means."""
