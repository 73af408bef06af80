"""Red against blue: the gap between two curves, and its class."""
