"""What people teach a library: corrections, review and lessons."""
