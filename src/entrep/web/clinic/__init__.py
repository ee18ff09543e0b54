"""The clinic app: a library in the browser."""
