"""From payloads to rows of numbers."""
