"""Order, gate and fuse, on plain arrays."""
