"""The Python interface. Use it through the names in `nepcli`, such as `nepcli.TextClassifier`."""
