"""All that fits heads, from arrays of features and without torch."""
