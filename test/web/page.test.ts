// The example's page, in a real Chromium. With SCREENSHOT set, this also takes the picture for the docs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import which from "which";
import { closing, folder, PIXEL, ROOT } from "../support.js";

const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

async function serve() {
  const server = spawn(process.execPath, [join(ROOT, "examples/dist/web/main.js"), "--port", "0"], {
    env: { ...process.env, HOME: folder() },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  onTestFinished(() => server.kill() && exited);
  return /http\S+/.exec(await Promise.race([once(server.stdout, "data"), exited]))[0];
}

test("the page sends, asks, approves, reloads in mid-turn, stops and edits, and shows HTML as text", async () => {
  const executablePath = process.env.CHROMIUM_PATH ?? (await which("chromium"));
  const [url, browser] = await Promise.all([serve(), chromium.launch({ executablePath, args: FLAGS }).then(closing)]);
  const page = await browser.newPage({ viewport: { width: 1100, height: 860 } });
  page.setDefaultTimeout(60_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  const log = page.getByRole("log");
  const button = (name) => page.getByRole("button", { name, exact: true });
  const answered = async (text) => {
    await log.locator(".assistant").getByText(text).waitFor();
    await button("Regenerate").waitFor();
  };
  const send = async (text) => {
    await page.getByLabel("Message", { exact: true }).fill(text);
    await button("Send").click();
  };
  const newChat = async () => {
    await button("New chat").click();
    await page.getByText("What shall we work on?").waitFor();
  };

  await page.goto(url);
  const html = '<img src=x onerror="document.title=1"><b>bold</b>';
  await page
    .getByLabel("Add an image")
    .setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
  await button("dot.png ×").waitFor();
  await send(html);
  await answered(`You said: ${html}`);
  expect({ markup: await log.locator(".assistant :is(img, b)").count(), title: await page.title() }).toEqual({
    markup: 0,
    title: "Codex chat",
  });

  await button("Edit").click();
  await page.getByLabel("Edited message").fill("What is in this picture?");
  await button("Save").click();
  await answered("You said: What is in this picture?");
  await page.reload();
  await answered("You said: What is in this picture?");
  expect({ messages: await log.locator("article").count(), images: await log.locator("img").count() }).toEqual({
    messages: 2,
    images: 1,
  });

  await newChat();
  await button("Count slowly").click();
  await log.locator("pre", { hasText: "1" }).waitFor();
  await page.reload();
  await log.locator("pre", { hasText: /^1\s+2/ }).waitFor();
  expect(await log.getByText("I am counting.").count()).toBe(1);
  await button("Stop").click();
  await log.getByText("Stopped").waitFor();

  await newChat();
  await button("Ask me a question").click();
  await button("The world").click();
  await button("Answer").click();
  await answered("You chose: The world.");

  await newChat();
  await button("Write a greeting script").click();
  await answered("and it works");
  expect(await log.locator("ins").allTextContents()).toContain("+greet() {");
  await send("Which system is this? Look outside the sandbox.");
  await button("Allow").waitFor();
  await page.reload();
  await button("Allow").waitFor();
  await page.getByText("% of the context").waitFor();
  await expect.poll(() => page.getByRole("link").count()).toBe(4);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await button("Allow").click();
  await answered("It ran outside the sandbox.");
  expect({ errors, alerts: await page.getByRole("alert").allTextContents() }).toEqual({ errors: [], alerts: [] });

  const crossSite = await fetch(`${url}api/chat`, {
    method: "POST",
    body: "{}",
    headers: { origin: "http://other.test" },
  });
  const [rebound] = await once(get(`${url}api/chat`, { headers: { host: "other.test" } }), "response");
  expect({ crossSite: crossSite.status, rebound: rebound.resume().statusCode }).toEqual({
    crossSite: 403,
    rebound: 403,
  });
});
