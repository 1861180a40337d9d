"""The Active Shape Model search: scan for starts, then observe, condition and repeat."""
