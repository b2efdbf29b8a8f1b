"""The parts of `xlnet-tf benchmark`. `ours` and `peer` each run in a process of their own."""
