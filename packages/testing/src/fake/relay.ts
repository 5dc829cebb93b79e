export type RelayCommand = { stdout: string } | { stderr: string } | { exit: number } | { deaf: true };

/** The fake server's process. It only carries bytes, so that its behaviour can be a closure in the test. It is text, so that a bundle holds it. */
export const RELAY_PROGRAM = `
import { connect } from "node:net";
import { createInterface } from "node:readline";

const [port, token, ...args] = process.argv.slice(2);
const socket = connect({ host: "127.0.0.1", port: Number(port), allowHalfOpen: true, noDelay: true });
socket.on("error", () => process.exit(1));
process.stdout.on("error", () => {});
socket.write(JSON.stringify({ token, pid: process.pid, args }) + "\\n");
process.stdin.pipe(socket);

for await (const line of createInterface({ input: socket })) {
  const command = JSON.parse(line);
  if ("exit" in command) process.exit(command.exit);
  else if ("deaf" in command) process.on("SIGTERM", () => {});
  else if ("stderr" in command) await new Promise((done) => process.stderr.write(command.stderr, done));
  else await new Promise((done) => process.stdout.write(Buffer.from(command.stdout, "base64"), done));
}
process.exit(1);
`;
