"""Step 2: a printed line becomes a message, with its rank, host and time lifted out."""
