import { spawnSync } from "node:child_process";

const START_MILLIS = 60_000; // for a prompt to start a turn; another plugin may store one that never does
const SHORT_RETRY_MILLIS = 60_000;
const loadedFor = (globalThis[Symbol.for("atm.folders")] ??= new Set());

// No event says which conversation it was started on, and plugins run in a thread with arguments of its own.
function resumedSession() {
  const ps = () => spawnSync("ps", ["-ww", "-o", "args=", "-p", `${process.pid}`], { encoding: "utf8" }).stdout ?? "";
  const line = contentOf("/proc/self/cmdline").replaceAll("\0", " ") || ps();
  return line.includes(" --fork") ? undefined : line.match(/ (?:-s|--session)[ =](ses_\w+)/)?.[1];
}

export const Atm = async ({ client, directory }) => {
  // With both the user's set-up and a project's, the copy that loads first does the work.
  if (!existsSync(ATM) || loadedFor.has(directory)) return {};
  loadedFor.add(directory);

  let current; // the conversation that was last given a prompt
  const subagents = new Set();

  // A prompt that names no agent would run as Build, whatever the user had chosen.
  async function prompt(session, text) {
    const { data: messages } = await client.session.messages({ path: { id: session.id }, throwOnError: true });
    const { agent, model, variant } = messages.findLast(({ info }) => info.role === "user").info;
    const body = { agent, model, variant: variant ?? model?.variant, parts: [{ type: "text", text }] };
    await client.session.promptAsync({ path: { id: session.id }, body, throwOnError: true });
  }

  async function open(id) {
    const found = await client.session.get({ path: { id } }).catch(() => undefined);
    if (!found?.data) return;
    if (found.data.parentID) return void subagents.add(id);
    await current?.atm.close({ reason: "clear" });
    const session = { id };
    const wake = (text) => prompt(session, text);
    session.atm = connect("opencode", { session_id: id, cwd: directory }, () => !session.turn, wake);
    current = session;
    await session.atm.start();
  }

  async function endTurn(session) {
    const { error, finished } = session.turn;
    session.turn = undefined;
    if (error && error.name !== "MessageAbortedError") {
      return session.atm.call("failure", { error: error.data?.statusCode ? `HTTP ${error.data.statusCode}` : error.name });
    }
    if (error || !finished) return session.atm.call("interrupt");
    const text = await session.atm.call("turn end");
    if (text) await prompt(session, text).catch(() => session.atm.call("interrupt"));
  }

  const resumed = resumedSession();
  const opening = resumed && open(resumed); // not awaited: the server answers only once the plugins have loaded

  return {
    async config(config) {
      config.mcp = { atm: { type: "local", command: [ATM, "mcp"], timeout: MCP_SECONDS * 1000 }, ...config.mcp };
      config.permission ??= {};
      if (typeof config.permission === "object") config.permission["atm_*"] ??= "allow";
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      await opening;
      if (sessionID !== current?.id) await open(sessionID);
      const session = current;
      if (sessionID !== session?.id) return;
      const turn = (session.turn ??= {});
      setTimeout(() => session.turn === turn && !turn.started && endTurn(session), START_MILLIS).unref();
      const text = await session.atm.deliver("prompt", { prompt: parts.map((part) => part.text ?? "").join("\n") });
      // Parts are shown in the order of their ids.
      const id = `${parts.at(-1)?.id ?? message.id.replace("msg", "prt")}atm`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    async "tool.execute.after"({ sessionID }, result) {
      const isMcp = Array.isArray(result?.content);
      if (sessionID !== current?.id || !(isMcp || typeof result?.output === "string")) return;
      const text = await current.atm.deliver("tool");
      if (!text) return;
      if (isMcp) result.content.unshift({ type: "text", text }); // the end of a long result is still to be cut
      else result.output += `\n\n${text}`;
    },

    async event({ event: { type, properties } }) {
      const id = properties?.sessionID ?? properties?.info?.sessionID;
      if (!current) return;
      if (id === current.id && type === "session.compacted") current.atm.call("compaction");
      if (id === current.id && type === "session.status" && properties.status.type !== "idle") {
        (current.turn ??= {}).started = true;
      }
      const turn = current.turn;
      if (!turn || !(id === current.id || subagents.has(id))) return;
      // A subagent's dialog holds up the same terminal.
      if (type === "permission.asked") return void current.atm.call("permission", { tool_name: properties.permission });
      if (type === "question.asked") return void current.atm.call("permission", { tool_name: "a question" });
      if (/^(permission|question)\.(replied|rejected)$/.test(type)) return void current.atm.call("answered");
      if (id !== current.id) return;
      // It sleeps inside the turn for as long as the provider asks.
      if (type === "session.status" && properties.status.next > Date.now() + SHORT_RETRY_MILLIS) {
        current.atm.call("failure", { error: properties.status.message, resumes_at: properties.status.next / 1000 });
      }
      if (type === "session.error") turn.error = properties.error;
      if (type === "session.compacted") turn.error = undefined; // the context was full, and the turn goes on
      if (type === "message.updated" && properties.info.role === "assistant") turn.finished = properties.info.finish;
      if (type === "session.idle" && (turn.started || turn.error)) await endTurn(current);
    },

    async dispose() {
      loadedFor.delete(directory);
      await current?.atm.close({ reason: "exit" });
    },
  };
};
