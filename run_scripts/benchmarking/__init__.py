"""The parts of `xlnet-tf benchmark`. Whatever is timed runs in a process of its own."""
