"""Model folders in the original's format: finding, reading and writing them."""
