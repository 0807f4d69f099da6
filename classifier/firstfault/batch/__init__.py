"""Labels many jobs: find the files, group them into jobs, label those not yet in the ledger, write the rows."""
