"""A result or an event in; terminal text, Markdown or HTML out."""
