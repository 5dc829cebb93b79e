// Stands in for the model, so that the page works with no account. Codex really runs its commands and patches.
import {
  callTool,
  type ModelReply,
  type ModelRequest,
  patch,
  type Step,
  say,
  shell,
  think,
  usage,
} from "@codex-harness/testing";

const GREET = 'greet() {\n  echo "Hello, $1!"\n}\n\ngreet "$1"\n';
const QUESTION = {
  id: "name",
  header: "Name",
  question: "Whom should the script greet?",
  options: [
    { label: "The world", description: "As is the custom" },
    { label: "The current user", description: "By their login name" },
  ],
};

const words = (text: string): Step => say(text.split(/(?<= )/));

/** What to do for a message, by a word in it. `output` is the last call's result. */
function stepsFor(prompt: string, output = ""): Step[][] {
  if (/script/i.test(prompt)) {
    return [
      [think("A small shell function will do. I will write it, and then try it."), patch({ "greet.sh": GREET })],
      [shell("sleep 0.2; sh greet.sh world")],
      [words("I added `greet.sh`, and it works. Run it with any name:\n\n```\nsh greet.sh Ada\n```")],
    ];
  }
  if (/outside/i.test(prompt)) {
    const ran = output.includes("exited with code 0");
    return [
      [shell("sleep 0.2; uname -s", { escalate: true })],
      [words(ran ? "It ran outside the sandbox." : "I left it.")],
    ];
  }
  if (/ask/i.test(prompt)) {
    const answer = /\["(.*)"\]/.exec(output)?.[1] ?? "nobody";
    return [[callTool("request_user_input", { questions: [QUESTION] })], [words(`You chose: ${answer}.`)]];
  }
  if (/count/i.test(prompt)) {
    const counting = shell("for n in $(seq 300); do sleep 1; echo $n; done", { waitMs: 300_000 });
    return [[words("I am counting. Reload the page, or stop me."), counting], [words("That is enough counting.")]];
  }
  return [[words(`This model is scripted. You said: ${prompt}`)]];
}

export function play({ prompt, toolOutput, body: { input } }: ModelRequest): ModelReply {
  const sinceMessage = input.slice(input.findLastIndex(({ role }) => role === "user"));
  const calls = sinceMessage.filter(({ output }) => output !== undefined).length;
  return [...(stepsFor(prompt, toolOutput)[calls] ?? []), usage(9000 + 2500 * input.length, 200)];
}
