"""INT8 scales, thresholds, confidence, and the measurement of accuracy."""
