import tomllib

import pytest

from atm.settings import toml_text

CAPPED = ["prlimit", f"--as={512 * 2**20}"]
TOO_MUCH = {
    "key": (".".join("a" * 20_000) + " = 1", "more than 64 dotted parts"),
    "quoted-header": ("[" + " . ".join(['"a"'] * 8000) + "]", "more than 64 dotted parts"),
    "after-a-string": ('x = {y = """a"""", ' + ".".join("a" * 20_000) + " = 1}", "more than 64 dotted parts"),
    "many-keys": ("".join(f"k{at}{'.a' * 60} = 1\n" for at in range(20_000)), "more than 150000 tables"),
}


@pytest.mark.parametrize(("text", "cause"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_a_file_that_would_fill_memory_is_refused(dev, text, cause):
    assert cause in dev.atm("tasks", "add", "--plan", "-", input=text, who="builder", prefix=CAPPED, status=2).stderr
    (dev.project / ".codex").mkdir()
    (dev.project / ".codex/config.toml").write_text(text)
    assert cause in dev.atm("setup", "codex", prefix=CAPPED, status=2).stderr
    (dev.project / ".atm.toml").write_text(text)
    assert cause in dev.atm("status", prefix=CAPPED, status=2).stderr


@pytest.mark.parametrize(
    "shape", ['a = "\\"{}"', "a = '{}'", 'a = """\n"" {}\\\n""""', "a = '''\\''{}'''", "# it's {}", '"{}" = 1']
)
def test_dots_in_text_are_no_key(shape):
    text = shape.format("." * 200) + f"\nb = [{'1.5, ' * 200}]"
    assert toml_text.parse(text) == tomllib.loads(text)
