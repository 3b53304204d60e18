"""The classifier: training, calibration, decisions and the model file."""
