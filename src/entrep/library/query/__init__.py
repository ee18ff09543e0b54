"""Filter, search and show the frames of a library."""
