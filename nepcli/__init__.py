"""Unix filters that classify text documents."""

__version__ = "0.3.0"
