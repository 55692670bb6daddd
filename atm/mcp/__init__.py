"""The MCP server: atm's mail as tools, over standard input and output."""
