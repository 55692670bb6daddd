"""The real clients from .clients, shut in with the mock model: a scratch home, no network, no other processes.

with Island(world) as island:
    island.model.script({"shell": "atm whoami"})
    finish(island.start(*island.headless("claude"), who="builder"))
    pane = island.terminal(*island.interactive("claude"))
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys

from tests.agents import mock_model
from tests.agents.terminal import Tmux
from tests.world import REPOSITORY, need

MODULES = REPOSITORY / ".clients" / "node_modules"
PORT = 8099  # each island has its own loopback
KEY = "dummy-key-for-the-mock-model-only"
BASE = f"http://127.0.0.1:{PORT}/v1"
NODE = REPOSITORY / ".clients" / "node" / "node_modules" / ".bin" / "node"
READY = {
    "claude": "❯",
    "codex": "›",
    "gemini": "Type your message",
    "pi": "(auto)",
    "opencode": "ctrl+p",
    "copilot": "❯",
    "kimi": "context: ",
}

_HEADLESS = {
    "claude": ["-p", "hi", "--permission-mode", "manual", "--allowedTools", "Bash"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "workspace-write", "hi"],
    "gemini": ["-m", "gemini-2.5-flash", "--yolo", "-p", "hi"],
    "pi": ["-p", "hi"],
    "opencode": ["run", "hi"],
    "copilot": ["--allow-all-tools", "-p", "hi"],
    "kimi": ["-p", "hi"],
}
_INTERACTIVE = {
    "claude": ["--permission-mode", "manual", "--allowedTools", "Bash"],
    "codex": ["--dangerously-bypass-hook-trust", "--sandbox", "workspace-write"],
    "gemini": ["-m", "gemini-2.5-flash", "--yolo"],
    "pi": [],
    "opencode": [],
    "copilot": ["--allow-all-tools"],
    "kimi": ["--auto"],
}
# With no install script run, these are found only in the packages for this platform.
_NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "opencode": "opencode-*-*/bin/opencode"}
_CODEX_CONFIG = f"""model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
mcp_optional_startup_grace_ms = 120000  # the mock answers sooner than any MCP server starts

[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{PORT}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""
_KIMI_CONFIG = f"""default_model = "mock"
telemetry = false
providers.mock = {{type = "openai", base_url = "{BASE}", api_key = "{KEY}"}}

[models.mock]
provider = "mock"
model = "mock"
max_context_size = 200000
"""


class TypingTimeout(Exception):
    """A client never showed its prompt, or what was typed at it. Only this earns a test a second try."""


def program(client):
    """The installed copy."""
    found = MODULES.glob(_NATIVE.get(client, f".bin/{client}"))
    return str(
        need(min(found, key=lambda path: len(str(path)), default=None), f"the {client} client (run `make clients`)")
    )


class Island:
    """Private network and pid namespaces that hold the mock model. Leaving ends all that runs in them."""

    def __init__(self, world):
        self.world = world
        self.model = mock_model.Model(world.folder / "model")
        need(NODE.exists(), "Node 22 (run `make clients`)")
        self.env = {
            "PATH": f"{NODE.parent}:{world.env['PATH']}",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",  # the mock answers sooner than any MCP server starts
            "MOCK_KEY": KEY,
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{PORT}",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "XDG_CONFIG_HOME": str(world.home / ".config"),
            "XDG_DATA_HOME": str(world.home / ".local" / "share"),
            "XDG_STATE_HOME": str(world.home / ".local" / "state"),
            "XDG_CACHE_HOME": str(world.home / ".cache"),
            "PI_OFFLINE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "npm_config_offline": "true",  # or opencode spends a minute trying to install what a plugin might need
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": BASE,
            "COPILOT_MODEL": "mock",
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
        }

    def __enter__(self):
        ip = need(shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"), "ip (iproute2)")
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = [need(shutil.which("unshare"), "unshare"), *as_root, "-n", "-p", "-f", "--kill-child", "--mount-proc"]
        need(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "leave to make namespaces")
        script = '"$0" link set lo up && { "$@" & wait; }'
        server = [sys.executable, mock_model.__file__, self.model.folder, PORT]
        self._holder = self.world.spawn([*unshare, "sh", "-c", script, ip, *server])
        assert self._holder.stdout.readline() == "listening\n", self._holder.stderr.read()
        spaces = f"/proc/{self._holder.pid}/ns"
        self._enter = ["nsenter", f"--net={spaces}/net", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]
        self._enter += [f"--user={spaces}/user", "--preserve-credentials"] if as_root else []
        self._tmux = None
        self._sign_in()
        return self

    def __exit__(self, *_):
        self._holder.kill()
        self._holder.wait()

    def inside(self, cwd=None):
        """The words that go before a command to run it here."""
        return [*self._enter, "env", "-C", str(cwd or self.world.project)]

    def subscribe(self):
        """A made-up subscription for Claude Code, which knows usage limits only with one. Call it before any start."""
        login = {"accessToken": KEY, "expiresAt": 4_000_000_000_000, "scopes": ["user:inference"]}
        (folder := self.world.home / ".claude").mkdir(exist_ok=True)
        (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login | {"subscriptionType": "max"}}))
        del self.env["ANTHROPIC_API_KEY"]

    def headless(self, client):
        return [program(client), *_HEADLESS[client]]

    def interactive(self, client):
        return [program(client), *_INTERACTIVE[client]]

    def start(self, *command, who=None, env=None, cwd=None, **options):
        return self.world.spawn([*self.inside(cwd), *command], who=who, env=self.env | (env or {}), **options)

    def terminal(self, *command, who=None, env=None):
        """Run a command in a pane of this island's own tmux server."""
        self._tmux = self._tmux or Tmux(self.world, self.inside(), self.env)
        return self._tmux.pane(*command, env=({"ATM_IDENTITY": who} if who else {}) | (env or {}))

    def prompt(self, pane, client, text):
        """Type a prompt into an interactive client, once it is ready for one."""
        try:
            pane.until(READY[client])
            pane.type(text)
            pane.until(text)
        except AssertionError as error:
            raise TypingTimeout(error) from None
        before = len(self.model.requests())
        # The last Enter may be one too many, and would answer a dialog that the model's answer had opened.
        self.model.pause.touch()
        pane.enter_until(lambda: len(self.model.requests()) > before, 180)
        self.model.pause.unlink()

    def _sign_in(self):
        """What a user's first start of each client leaves behind. Nothing here concerns atm."""
        home, project = self.world.home, str(self.world.project)
        subprocess.run(["git", "init", "-q", project], env=self.world.env, check=True)
        claude = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {project: {"hasTrustDialogAccepted": True}},
        }
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        pi = {"baseUrl": BASE, "api": "openai-completions", "apiKey": KEY, "models": [{"id": "mock"}, {"id": "lead"}]}
        opencode = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": BASE, "apiKey": KEY},
            "models": {"mock": {}, "other": {}},
        }
        kimi_key = f"wd_project_{hashlib.sha256(project.encode()).hexdigest()[:12]}"
        for name, text in {
            ".claude.json": json.dumps(claude),
            ".codex/config.toml": f'{_CODEX_CONFIG}\n[projects."{project}"]\ntrust_level = "trusted"\n',
            ".gemini/settings.json": json.dumps(gemini),
            ".pi/agent/models.json": json.dumps({"providers": {"mock": pi}}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "mock", "defaultModel": "mock"}),
            ".pi/agent/trust.json": json.dumps({str(self.world.folder): True}),
            ".config/opencode/opencode.json": json.dumps({"model": "mock/mock", "provider": {"mock": opencode}}),
            ".kimi-code/config.toml": _KIMI_CONFIG,
            f".kimi-code/workspace-trust/{kimi_key}": json.dumps({"root": project, "trustedAt": 1}),
            ".copilot/config.json": json.dumps({"trustedFolders": [str(self.world.folder)]}),
        }.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
