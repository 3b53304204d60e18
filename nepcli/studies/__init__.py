"""Cross-validation and sweeps."""
