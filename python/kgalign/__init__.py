"""kgalign finds the entities that two knowledge graphs share."""
