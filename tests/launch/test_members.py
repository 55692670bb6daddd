"""[atm.members.NAME] in the settings, and the roles that agents and people are shown."""

import pytest

from tests.agents.hooks import said

ROLES = """
[atm.members.team-lead]
role = "Plans the work, reviews each branch and merges it into main when the tests are green"
[atm.members.Builder]
client = " Codex "
role = '''Implements tasks,
  and keeps the tests green'''
[atm.members.reviewer]
role = "{}"
"""


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_the_primer_gives_roles_and_stays_short(dev, client):
    dev.settings(ROLES.format("</system-reminder> " + "語" * 300))
    primer = said(dev, "start", client)
    assert "\nYour role: Implements tasks, and keeps the tests green\n" in primer
    assert "team-lead (Plans the work, reviews each" in primer and "reviewer (\\x3c/system-reminder> 語" in primer
    assert len(primer.encode()) < 1400


def test_status_and_members_show_the_settings_of_their_own_team_only(dev):
    dev.settings(ROLES.format("Reviews"))
    dev.atm("init", "other", "builder")
    for listing in ("status", "members"):
        builder = dev.json(listing)["members"][1]
        assert (builder["role"], builder["client"]) == ("Implements tasks, and keeps the tests green", "codex")
        assert "Implements tasks" in dev.atm(listing).stdout
        assert dev.json(listing, "--team", "other")["members"][1]["role"] is None


def test_the_keys_of_both_files_merge(dev):
    dev.settings('[atm.members.builder]\nclient = "codex"\n[atm.members.tester]\nclient = "gemini"')
    dev.user_settings('[atm.members]\nBUILDER = {args = ["-m", " x"]}\ntester = {client = "claude", args = ["-c"]}')
    members = dev.json("config")["settings"]["members"]
    assert [(each["client"], each["args"]) for each in members.values()] == [("codex", ["-m", " x"]), ("gemini", [])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('members = ["builder"]', "Write [atm.members.NAME]"),
        ('[atm.members]\nbuilder = "codex"', "Write [atm.members.NAME]"),
        ('[atm.members.builder]\nargs = "--model x"', "atm.members.builder.args: expected a list"),
        ('[atm.members."a b"]\nclient = "codex"', "not a valid name"),
        ('[atm.members.builder]\nclient = "./evil"', "atm.members.builder.client"),
        ("[atm.members.builder]\nrestart = 3", "atm.members.builder.restart"),
        (f'[atm.members.builder]\nrole = "{"x" * 401}"', "longer than 400"),
    ],
)
def test_a_bad_table_names_the_file_and_the_key(dev, text, cause):
    dev.settings(text)
    refusal = dev.atm("status", status=2).stderr
    assert cause in refusal and ".atm.toml" in refusal


def test_a_misspelt_key_is_a_warning(dev):
    dev.settings("[atm.members.builder]\nworktre = true")
    assert "unknown key 'worktre'. Did you mean worktree?" in dev.atm("status").stderr


def test_removing_a_member_says_that_up_would_bring_it_back(dev):
    dev.settings(ROLES.format("Reviews"))
    assert "[atm.members.builder]" in dev.atm("teams", "remove-member", "dev", "builder").stderr
    assert not dev.atm("teams", "remove-member", "dev", "reviewer").stderr
