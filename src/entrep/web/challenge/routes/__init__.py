"""The JSON API, and the pages with their forms."""
