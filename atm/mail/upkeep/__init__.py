"""Running a team for months: clear, gc, backup, restore, doctor and the audit log."""
