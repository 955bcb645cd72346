"""The label store: an append-only log of what people have said."""
