const note = (content) => ({ customType: "atm", content, display: true });
const withNote = (event, text) => [...event.entries, { type: "custom_message", ...note(text) }];

export default function (pi) {
  if (!existsSync(ATM)) return;
  // With both the user's set-up and a project's, the copy that loads first does the work.
  let loadedBefore = false;
  pi.events.emit("atm:loading", () => (loadedBefore = true));
  if (loadedBefore) return;
  pi.events.on("atm:loading", (tell) => tell());

  pi.registerMcpServer("atm", { command: ATM, args: ["mcp"], exposure: "direct", timeout: MCP_SECONDS });

  let atm, inTurn, status;

  pi.on("session_start", async (_, ctx) => {
    const session = { session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, mode: ctx.mode };
    const wake = (text) => pi.sendMessage(note(text), { triggerTurn: true, deliverAs: "steer" });
    atm = connect("pi", session, () => ctx.isIdle(), wake);
    await atm.start();
  });

  pi.on("session_compact", async () => {
    await atm.call("compaction");
  });

  pi.on("before_agent_start", async (event) => {
    const text = await atm.deliver("prompt", { prompt: event.prompt ?? event.message?.content });
    if (text) return { message: note(text) };
  });

  pi.on("agent_start", () => {
    inTurn = true;
  });

  pi.on("after_provider_response", (event) => {
    status = event.status >= 400 ? `HTTP ${event.status}` : undefined;
  });

  // Not tool_result, which also fires for calls inside a script, whose results the model never sees.
  pi.on("turn_end", async (event) => {
    if (event.outcome !== "completed" || !event.toolResults.length) return;
    const text = await atm.deliver("tool");
    if (text) return { entries: withNote(event, text) };
  });

  pi.on("agent_before_settle", async (event) => {
    if (event.outcome === "error") {
      inTurn = false;
      await atm.call("failure", { error: status });
    } else if (event.outcome === "completed" && !event.continue) {
      const text = await atm.call("turn end");
      if (text) return { entries: withNote(event, text), continue: true };
      inTurn = false;
    }
  });

  pi.on("agent_settled", async () => {
    if (inTurn) await atm.call("interrupt");
    inTurn = false;
  });

  // pi itself asks nothing. These are the dialogs of other extensions, such as one that guards commands.
  pi.on("ui_prompt_start", (event) => {
    if (inTurn) atm.call("permission", { tool_name: event.title });
  });

  pi.on("ui_prompt_end", () => {
    if (inTurn) atm.call("answered");
  });

  pi.on("session_shutdown", async (event) => {
    await atm?.close({ reason: event.reason === "quit" ? "exit" : "clear" });
  });
}
