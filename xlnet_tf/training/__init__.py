"""How it is learned: steps, the optimizer, saving and summaries."""
