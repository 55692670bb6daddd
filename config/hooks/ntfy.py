#!/usr/bin/env python3
"""A post-send hook: push mail to a phone through ntfy. Its argument is the topic's URL.

Whoever knows the topic can read the summaries. For a protected one, give a file that holds its access token too.
"""

import json
import os
import sys
import urllib.request

event = json.loads(os.environ["ATM_POST_SEND"])
if event["is_ack"]:
    sys.exit()
if len(sys.argv) < 2:
    sys.exit("usage: ntfy.py TOPIC_URL [TOKEN_FILE]")

server, _, topic = sys.argv[1].rstrip("/").rpartition("/")
lines = [event["summary"], *(f"{number}. {label}" for number, label in enumerate(event.get("options", []), 1))]
asks = event["kind"] == "question"
if asks:
    lines.append(f"atm reply {event['message_id'][:8]} ANSWER --as {event['to']}")
# As JSON, so that a sender's text never becomes a header.
push = {
    "topic": topic,
    "title": f"{'Question' if asks else 'Mail'} from {event['from']}",
    "message": "\n".join(lines),
    "priority": 4 if asks or event["sender"] == "atm" else 3,
}
try:
    request = urllib.request.Request(f"{server}/", json.dumps(push).encode(), {"Content-Type": "application/json"})
    if len(sys.argv) > 2:
        with open(os.path.expanduser(sys.argv[2]), encoding="utf-8-sig") as token:
            request.add_header("Authorization", f"Bearer {token.read().strip()}")
    urllib.request.urlopen(request, timeout=4).close()  # atm ends a hook after 5 s
except (OSError, ValueError) as error:
    sys.exit(f"ntfy was not told: {error}")
