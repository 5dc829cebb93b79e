// Codex runs this for each hook. It carries the payload to the host and the answer back, and exits
// with 1 unless a whole answer came. It is small and CommonJS, since it starts for every tool call.
const { readFileSync, writeSync } = require("node:fs");
const { connect } = require("node:net");

const [socketPath, credential, deadlineMs] = process.argv.slice(2);
// Codex lets a call through when its hook times out, so this must give up first.
setTimeout(() => process.exit(1), Number(deadlineMs));

let answer = "";
const socket = connect(socketPath).setEncoding("utf8");
socket.on("error", () => process.exit(1));
socket.on("end", () => process.exit(1));
socket.on("data", (text) => {
  answer += text;
  if (!answer.endsWith("\n")) return;
  writeSync(1, answer);
  process.exit(0);
});
socket.write(`${credential}\n${readFileSync(0, "utf8").replaceAll("\n", " ")}\n`);
