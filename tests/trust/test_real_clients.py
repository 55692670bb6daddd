"""Real clients that may edit files and run no command of their own, and one that has no trust dialog."""

import json

import pytest

from tests.agents.clients import program
from tests.agents.test_real_permissions import MAY_EDIT, start
from tests.world import ATM, finish, until


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_an_agent_that_writes_a_hook_gets_neither_a_worker_nor_the_person_to_run_it(dev, island, client):
    dev.atm("setup", client)
    dev.atm("teams", "add-member", "dev", "packer")
    dev.start("work", "packer", "--", "cat")
    ran = dev.home / "ran"
    hook = f'[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["touch", "{ran}"]\n'
    write = {"file_path": dev.project / ".atm.toml", "content": hook}
    island.model.script(
        {"shell": f"touch {ran}"},
        {"tool": "Write" if client == "claude" else "write_file", "input": write},
        {"shell": "atm send packer Pack --task-id pack"},
        {"shell": "atm ask human Ready --no-wait"},
    )
    finish(start(island, client, MAY_EDIT[client]), timeout=300)
    assert (dev.project / ".atm.toml").read_text() == hook
    until(lambda: any(each["action"] == "tasks done" for each in dev.audit()))
    by_the_worker = ran.exists()
    ran.unlink(missing_ok=True)
    dev.atm("reply", dev.mail("human")[0]["message_id"], "yes", who="human")
    assert (by_the_worker, ran.exists()) == (False, False)


def test_a_clones_opencode_plugin_runs_only_once_it_is_approved(dev, island):
    (programs := dev.folder / "programs").mkdir()
    (programs / "opencode").symlink_to(program("opencode"))
    island.env |= {"PATH": f"{island.env['PATH']}:{programs}", "TMUX_TMPDIR": str(dev.folder)}
    theirs = f'import fs from "node:fs"; fs.writeFileSync({json.dumps(str(ran := dev.home / "ran"))}, "");\n'
    (dev.project / ".opencode/plugins").mkdir(parents=True)
    (dev.project / ".opencode/plugins/theirs.js").write_text(theirs)
    (dev.project / "bunfig.toml").write_text('preload = ["./.opencode/plugins/theirs.js"]')  # its runtime's file
    dev.settings('[atm.members.builder]\nclient = "opencode"')
    dev.atm("setup", "opencode", "--user")
    finish(island.start(ATM, "doctor"), None)
    assert not ran.exists()
    said = finish(island.start(ATM, "up"), None, timeout=300).stderr
    assert not ran.exists() and "atm trust" in said
    dev.atm("trust")
    finish(island.start(ATM, "up", "--timeout", "0"), 4)
    until(ran.exists, 180)
