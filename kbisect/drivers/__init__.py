"""Those who ask the core for searches: `run`, `check`, the search of environments, and so on."""
