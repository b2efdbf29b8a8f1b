"""From a saved model and raw text to results."""
