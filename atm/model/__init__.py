"""Addresses, messages, records and the state rules. No I/O and no clock."""
