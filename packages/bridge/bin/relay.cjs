// Codex runs this for each hook. It carries the payload to the host, and exits with the code that the host gives.
// Any other code means that no whole answer came. It is small and CommonJS, since it starts for every tool call.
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
  const { exitCode, reason = "" } = JSON.parse(answer);
  writeSync(2, reason);
  process.exit(exitCode);
});
socket.write(`${credential}\n${readFileSync(0, "utf8").replaceAll("\n", " ")}\n`);
