"""From raw text to ids, and the layout of a row of ids."""
