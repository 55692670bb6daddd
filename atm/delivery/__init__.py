"""Reaching a running agent. These modules parse, format and signal; `atm.mail` decides."""
