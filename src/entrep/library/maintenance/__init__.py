"""Check, back up, rebuild, prune and export a library."""
