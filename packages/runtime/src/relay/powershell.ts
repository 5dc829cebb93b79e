// The hook's command on Windows, where Codex gives it to PowerShell.
import { consentAsJson, evaluating, type RelayAddress, type RelayEvent, refusalAsJson } from "./client.js";

/** PowerShell takes curly quotes for quotes too. */
export const quoteForPowerShell = (text: string): string => `'${text.replace(/['\u2018-\u201b]/g, "$&$&")}'`;

/** Windows PowerShell drops the double quotes in an argument, so text goes into the program encoded. */
const literal = (value: object): string => `atob('${btoa(JSON.stringify(value))}')`;

/** PowerShell does not pass on an exit code, so each verdict is JSON on standard output, and in ASCII. */
export function powerShellHookCommand(event: RelayEvent, address: RelayAddress, deadlineMs: number): string {
  const program = String.raw`process.exitCode = 1; setTimeout(() => process.exit(1), ${deadlineMs}).unref();
    Promise.all([import('node:net'), import('node:fs'), import('node:stream/consumers')]).then(async ([net, fs, read]) => {
      const socket = net.connect(${address.port}, '127.0.0.1');
      socket.write('${address.secret}' + fs.readFileSync(0, 'utf8') + '\0');
      const [, verdict, escaped] = /^${address.proof}:(pass|allow|block):([^\n]*)\n/.exec(await read.text(socket));
      const reason = escaped.replace(/\\(.)/g, (_, next) => (next === 'n' ? '\n' : next));
      const block = ${literal(refusalAsJson(event, "REASON"))}.replace(/.REASON./, () => JSON.stringify(reason));
      const json = { pass: '', allow: ${literal(consentAsJson(event))}, block }[verdict];
      process.stdout.write(json.replace(/[^ -~]/g, (one) => '\\u' + one.charCodeAt(0).toString(16).padStart(4, '0')));
      process.exitCode = 0;
    });`.replace(/\n\s*/g, " ");
  // Codex takes a failure for consent. For the other events, a refusal would be a decision that nobody made.
  const refusal = JSON.stringify(refusalAsJson(event, "The host could not be asked"));
  const fail = event === "PreToolUse" ? `${quoteForPowerShell(refusal)}; exit 0` : "exit 1";
  return [
    "$env:NODE_OPTIONS = $env:BUN_OPTIONS = $LASTEXITCODE = $null",
    // No settings file in the thread's folder may apply.
    `try { Set-Location $env:SystemRoot -ErrorAction Stop; & ${evaluating(program).map(quoteForPowerShell).join(" ")} } catch {}`,
    `if ($LASTEXITCODE -ne 0) { ${fail} }`,
  ].join("; ");
}
