"""Questions for a person about a run's links, in a file or in the browser."""
