// Drives an agent with the official client. The arguments are its command line, standard input
// is a list of requests, and each thing that the agent sends becomes one line of JSON.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { json } from "node:stream/consumers";
import * as acp from "@agentclientprotocol/sdk";

const steps = await json(process.stdin);
const [command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(child, "exit");
const print = (value) => console.log(JSON.stringify(value));
let step, sessionId;

const { agent } = acp
  .client({ name: "tests" })
  .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
    print({ permission: params });
    const optionId = step.answers?.shift();
    return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
  })
  .onNotification(acp.methods.client.session.update, ({ params: { update } }) => {
    print({ update });
    if (update.sessionUpdate === step.cancelOn) {
      agent.notify(acp.methods.agent.session.cancel, { sessionId });
    }
  })
  .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));

await agent.request(acp.methods.agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
for (step of steps) {
  try {
    const result = await agent.request(step.method, { sessionId, ...step.params });
    sessionId = result.sessionId ?? step.params.sessionId ?? sessionId;
    print({ result });
  } catch ({ code, message }) {
    print({ result: { error: message, code } });
  }
}
child.stdin.end();
process.exitCode = (await exited)[0];
