// The page's line to its server: the stream of states, and the questions that it repeats.

const SILENCE_MS = 8000;
const RETRY_MS = 1500;
const POLL_MS = 2000;
const NO_ANSWER = "The dashboard’s server does not answer. Is gangline dashboard still running?";

const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

// Not an EventSource, which gives up for good at a proxy's error, and never notices a hang.
export async function listen(signal, onState, onPulse) {
  while (!signal.aborted) {
    const silence = new AbortController();
    let timer = setTimeout(() => silence.abort(), SILENCE_MS / 2);
    let trouble = NO_ANSWER;
    try {
      const reply = await fetch("state", { signal: AbortSignal.any([signal, silence.signal]), redirect: "manual" });
      if (!reply.ok) trouble = await complaintOf(reply);
      else {
        await readEvents(reply, onState, onPulse, () => {
          clearTimeout(timer);
          timer = setTimeout(() => silence.abort(), SILENCE_MS);
        });
      }
    } catch (error) {
      if (!["AbortError", "TypeError"].includes(error.name)) reportError(error);
    }
    clearTimeout(timer);
    if (!signal.aborted) onPulse({ trouble });
    await sleep(silence.signal.aborted ? 0 : RETRY_MS);
  }
}

async function readEvents(reply, onState, onPulse, onLife) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk = { value: "" }; !chunk.done; chunk = await reader.read()) {
    onLife();
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const data = JSON.parse(event.slice(event.indexOf("data: ") + "data: ".length));
      // Apart from the loop, so that a fault in drawing is not taken for a lost connection.
      queueMicrotask(() => (event.startsWith("event: pulse") ? onPulse : onState)(data));
    }
  }
}

async function complaintOf(reply) {
  if (reply.type === "opaqueredirect") return "Your login has ended. Reload the page.";
  const isOurs = reply.headers.has("Content-Security-Policy") && reply.headers.get("Content-Type")?.startsWith("text/plain");
  if (isOurs) return reply.text();
  if (reply.status === 401 || reply.status === 403) return "The login proxy has refused you. Reload the page.";
  return `A proxy in front of the dashboard answers ${reply.status}. The page keeps trying.`;
}

// A question that hangs is not given up, so its answer comes as soon as the server goes on.
export async function poll(path, signal, show, complain, every = POLL_MS) {
  while (!signal.aborted) {
    let pause = POLL_MS;
    if (!document.hidden) {
      const [found, complaint] = await ask(path, signal);
      if (signal.aborted) return;
      if (complaint) complain(complaint);
      else show(found);
      if (!complaint) pause = every;
    }
    await sleep(pause);
  }
}

async function ask(path, signal) {
  try {
    const reply = await fetch(path, { signal, redirect: "manual" });
    return reply.ok ? [await reply.json(), ""] : [null, await complaintOf(reply)];
  } catch {
    return [null, NO_ANSWER];
  }
}
