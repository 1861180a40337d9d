"""Pictures and volumes: reading, pyramids, sampling and features."""
