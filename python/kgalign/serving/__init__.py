"""`kgalign review --serve`: the report's page, with questions to answer, on this machine only."""
