from tests.mcp.raw import Server


def test_with_only_home_and_path_it_can_look_but_not_send(dev):
    del dev.env["ATM_HOME"]
    server = Server(dev)
    refusal = server.call("send", error=True, to="builder", text="hi")
    assert "ATM_IDENTITY_UNAVAILABLE" in refusal and "atm join NAME" in refusal
    assert "you have no identity" in server.call("status")
    assert dev.texts("builder") == []


def test_an_unexpanded_identity_is_named(dev):
    refusal = Server(dev, who="${ATM_IDENTITY}").call("read", error=True)
    assert "ATM_IDENTITY is the unexpanded placeholder '${ATM_IDENTITY}'" in refusal


def test_an_unexpanded_home_makes_no_folder(dev):
    server = Server(dev, who="builder", env={"ATM_HOME": "${ATM_HOME:-}"})
    assert "ATM_HOME is the unexpanded placeholder" in server.call("send", error=True, to="reviewer", text="hi")
    assert list(dev.project.iterdir()) == []


def test_flags_beat_the_environment(dev):
    dev.atm("init", "ops", "builder", "reviewer")
    server = Server(dev, "--as", "builder", "--team", "ops", who="reviewer", env={"ATM_TEAM": "dev"})
    server.call("send", to="reviewer", text="hi")
    [mail] = dev.mail("reviewer@ops")
    assert (mail["from"], mail["source_team"]) == ("builder", "ops")


def test_project_hooks_run_only_once_trusted(dev):
    dev.settings('[[atm.post_send_hooks]]\nrecipient = "*"\ncommand = ["sh", "-c", "echo noise; touch ran"]')
    server = Server(dev, who="builder")
    assert "atm trust" in server.call("send", to="reviewer", text="one")
    assert not (dev.project / "ran").exists()
    dev.atm("trust")
    server.call("send", to="reviewer", text="two")
    assert (dev.project / "ran").exists()


def test_a_joined_session_is_known_by_the_calls_meta(dev):
    session = "0a1b2c3d-0000-4000-8000-000000000001"
    dev.atm("join", "builder", env={"CODEX_SESSION_ID": session, "CODEX_THREAD_ID": session})
    server = Server(dev, who="${ATM_IDENTITY}")
    server.call("send", meta={"sessionId": session}, to="reviewer", text="hi")
    assert [each["from"] for each in dev.mail("reviewer")] == ["builder"]
    assert "placeholder" in server.call("read", error=True, meta={"sessionId": "../another"})
