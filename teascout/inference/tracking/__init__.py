"""Following leaves from frame to frame, so that one leaf makes one record."""
