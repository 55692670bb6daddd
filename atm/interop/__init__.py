"""Other tools' teams: stores of the Rust atm, and Claude Code's own teams."""
