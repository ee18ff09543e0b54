"""The small linear heads on an encoder's features, as they are applied. `fitting` fits them."""
