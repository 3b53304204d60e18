"""A model behind HTTP, for `nep serve`. Only `app` and `server` need the `serve` extra."""
