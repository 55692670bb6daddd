"""The files under the mail root."""
