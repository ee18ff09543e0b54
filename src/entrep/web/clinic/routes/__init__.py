"""The JSON API, which the page's JavaScript uses too."""
