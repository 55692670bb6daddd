"""The fixed limits. The ones that users can change are in `atm.settings.values`."""

MIB = 1024 * 1024

BODY_BYTES = MIB  # the most that max_body_bytes may be set to
LINE_BYTES = 8 * MIB  # JSON escapes can make a body six times as long
FILE_BYTES = 10 * MIB
CONFIG_BYTES = 4 * MIB
NAME_CHARS = 64
LABEL_CHARS = 200  # a task id or a key
SUMMARY_CHARS = 1000
ROLE_CHARS = 400
STARTED_MEMBERS = 16  # of one team, by `atm up`
NESTING = 64
TOML_TABLES = 150_000  # tables and lists in one file
BOARD_TASKS = 10_000  # open at once
PREREQUISITES = TASK_PATHS = 100  # of one task
TRIES = 3  # a task fails at its third red check, refusal or rejection
PLAN_BYTES = 16 * MIB
CHECKLIST_LINES = 100_000
RECIPIENTS = 1000
DURATION_SECONDS = 3650 * 86400
COUNT = 10**9
READ_BYTES = 24_000  # clients cut a command's output not far above this
SMALL_BYTES = 1000  # so little that no client's limit need be looked up
UNCUT_BYTES = 8000  # of a command's output, every client passes on this much
LOCK_SECONDS = 5.0
HOOK_SECONDS = 5.0
WAIT_SECONDS = 100.0  # under Claude Code's 120 s limit on a shell command
