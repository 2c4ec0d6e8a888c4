"""What is missing on this machine, and the fix.

Each check imports what it examines, so that a broken library is a finding and not a crash.
"""
