"""Look through the audit log."""
