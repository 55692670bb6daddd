"""The board: plans, readiness, choosing an owner, hand-over and the board's alerts."""
