"""Tasks: one `Task`, its life cycle and its deadlines."""
