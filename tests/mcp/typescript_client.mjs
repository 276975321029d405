// The official TypeScript client, worked by remote control: `node THIS SERVER_COMMAND...`.
// Each line of stdin is an order, and each gets one line in answer, with the same id.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "typescript", version: "1" });
client.onerror = (error) => console.error(error);
await client.connect(new StdioClientTransport({ command, args }));

const calls = new Map();
const orders = {
  async call({ id, name, input, timeout_s, token }) {
    const controller = new AbortController();
    calls.set(id, controller);
    const progress = [];
    const { content, isError } = await client.callTool(
      { name, arguments: input },
      {
        timeout: timeout_s * 1000,
        signal: controller.signal,
        // The client sends a progress token only if it has this.
        onprogress: token ? ({ message }) => progress.push(message) : undefined,
      },
    );
    return { text: content[0].text, failed: Boolean(isError), progress };
  },
  cancel: ({ call }) => calls.get(call).abort("cancelled by the test"),
  close: () => client.close(),
};

async function obey(order) {
  try {
    console.log(JSON.stringify({ id: order.id, ...(await orders[order.verb](order)) }));
  } catch (error) {
    console.log(JSON.stringify({ id: order.id, thrown: error.message }));
  }
}

for await (const line of createInterface({ input: process.stdin })) obey(JSON.parse(line));
await client.close();
