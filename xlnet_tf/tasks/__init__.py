"""What is learned: a head, and the meaning of its inputs and outputs."""
