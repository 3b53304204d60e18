"""Estimators: one small interface, one module a family."""
