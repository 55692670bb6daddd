import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const BIN = join(homedir(), ".config", "atm", "bin");
const ATM = join(BIN, "atm");
const MCP_SECONDS = 3600; // a call may wait for mail
const HOOK_MILLIS = 30_000;
const POLL_MILLIS = 200;

// Runs one hook. Gives its reply, or {} if it has none, fails or is not installed.
function runHook(client, payload) {
  // After a tool call, a shell script first finds out whether there is anything to do.
  const [program, ...words] = payload.hook_event_name === "tool" ? [join(BIN, "after-tool")] : [ATM, "hook"];
  return new Promise((resolve, reject) => {
    const child = spawn(program, [...words, client], { stdio: ["pipe", "pipe", "ignore"] });
    const limit = setTimeout(() => child.kill("SIGKILL"), HOOK_MILLIS);
    let printed = "";
    child.on("error", (error) => (clearTimeout(limit), reject(error)));
    child.on("close", () => (clearTimeout(limit), resolve(printed)));
    child.stdout.setEncoding("utf8").on("data", (part) => (printed += part));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then((printed) => JSON.parse(printed) ?? {})
    .catch(() => ({}));
}

function contentOf(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

// One session's link to atm. Its hooks run one at a time, in order. When atm changes the file that a reply named,
// the bell, `wake` is called as soon as the session is idle.
function connect(client, session, isIdle, wake) {
  let last = Promise.resolve();
  let primer, timer, closed;

  function listen(bell) {
    let heard = contentOf(bell);
    timer = setInterval(async () => {
      try {
        if (contentOf(bell) === heard || !isIdle()) return;
        heard = contentOf(bell);
        const text = await call("bell");
        if (text && !closed) await wake(text);
      } catch {
        call("interrupt"); // the turn did not start, so its mail must come again
      }
    }, POLL_MILLIS);
    timer.unref();
  }

  function call(event, details) {
    last = last.then(async () => {
      const reply = await runHook(client, { hook_event_name: event, ...session, ...details });
      if (reply.bell && !timer && !closed) listen(reply.bell);
      return reply.text ?? "";
    });
    return last;
  }

  // The primer goes with the next thing that the model is given, so that it never starts a turn.
  async function start() {
    primer = await call("start");
  }

  async function deliver(event, details) {
    const text = await call(event, details);
    const whole = [primer, text].filter(Boolean).join("\n");
    primer = "";
    return whole;
  }

  function close(details) {
    closed = true;
    clearInterval(timer);
    return call("end", details);
  }

  return { start, call, deliver, close };
}
