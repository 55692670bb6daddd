"""Running a team for months: clear, gc, backup, restore, doctor and looking through the audit log."""
