"""What speaks for or against a pair of entities, with a file for each kind of evidence."""
