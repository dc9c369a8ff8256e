"""Which samples count, and with what weight."""
