"""The device: sources, the daemon and its health."""
