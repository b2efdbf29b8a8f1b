"""Multiple choice: which of its options answers a question about a passage."""
