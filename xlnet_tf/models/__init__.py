"""The backbone, and the heads that sit on it."""
