"""Records, archives and foreign files: encodings, line numbers, limits and pipes."""
