"""Mail for teams of coding agents: plain files, no daemon, nothing lost."""

# Each module here is one command, and each package a group. A module's `command` function is the
# whole definition: positional parameters are arguments and keyword-only ones are options. The default
# gives an option's kind: False is a flag, () may be repeated, and anything else takes one value.
# Each annotation is Annotated[type, help] or Annotated[type, help, metavar]; empty help hides it.
