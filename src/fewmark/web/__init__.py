"""The labelling page and the local server behind it."""
