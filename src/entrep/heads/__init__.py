"""Small models on top of an encoder's features, fitted and applied on plain arrays."""
