"""Unix filters that classify text documents."""

__version__ = "0.2.0"
