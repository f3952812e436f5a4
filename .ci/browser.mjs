// Drives a running lab as a new user would: node browser.mjs ADDRESS.
// .ci/browser starts the lab and installs what this needs.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const address = new URL(process.argv[2]);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-background-networking", "--disable-quic"],
});
const page = await browser.newPage({ viewport: { width: 1300, height: 1000 } });
page.setDefaultTimeout(120_000);

const notebook = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)");
const cells = notebook.locator(".jp-CodeCell");

// Writes source into the last cell, which is empty, and returns that cell.
async function write(source) {
  const cell = cells.nth((await cells.count()) - 1);
  await cell.locator(".cm-content").click();
  await page.keyboard.insertText(source);
  return cell;
}

async function run(source) {
  const cell = await write(source);
  await page.keyboard.press("Shift+Enter");
  return cell;
}

const printed = (cell, text) => cell.locator(".jp-OutputArea", { hasText: text }).waitFor();
const finished = (cell) => cell.locator(".jp-InputPrompt", { hasText: /\d/ }).waitFor();

const checks = {
  async "the lab is on loopback and wants its token"() {
    assert.equal(address.hostname, "127.0.0.1");
    assert.equal((await fetch(new URL("/api/contents", address))).status, 403);
  },

  async "it opens on the start page"() {
    await page.goto(address.href);
    await page.locator(".jp-MarkdownViewer a", { hasText: "01" }).waitFor();
  },

  async "a blank notebook imports the four packages and plots"() {
    // The example is the start page's own, so that it cannot go stale.
    const example = await page.locator(".jp-MarkdownViewer pre").last().innerText();
    for (const name of ["sa", "emgmm", "pg", "plotting"]) assert.match(example, RegExp(`pkg/${name}"`));
    await page.keyboard.press("Control+Shift+L");
    await page.locator('.jp-LauncherCard[data-category="Notebook"]', { hasText: "Go (gonb)" }).click();
    await page.getByText("Go (gonb) | Idle").waitFor();
    const cell = await run(example.trim());
    await finished(cell);
    assert.equal(await cell.locator(".jp-RenderedImage img").count(), 1, await cell.innerText());
    // GoNB compiles only the imports that a cell uses.
    await printed(await run('%%\nfmt.Printf("%T %T", emgmm.ROEM{}, pg.MDP{})'), "pg.MDP");
  },

  async "a typo is named"() {
    await printed(await run("%%\nfmt.Println(sa.Powr)"), "undefined: sa.Powr");
  },

  async "Tab completes"() {
    const cell = await write("%%\nsa.S");
    // GoNB connects to gopls some seconds after it starts, and gopls then has
    // to read the packages. Until then a request may come back empty.
    const offer = page.locator(".jp-Completer-item", { hasText: "SqNorm" });
    for (let tries = 1; !(await offer.isVisible()); tries++) {
      assert.ok(tries <= 6, "no completion");
      await page.keyboard.press("Tab");
      await offer.waitFor({ timeout: 20_000 }).catch(() => {});
    }
    await page.keyboard.press("Escape");
    await cell.locator(".cm-content").fill("");
  },

  async "a slider redraws its figure"() {
    const cell = await run(`%%
inline.Explore(true, []inline.Slider{{Label: "slope", Min: 1, Max: 2, Value: 1}}, func(v []float64) *plotting.Figure {
\treturn plotting.New("A line").Line("", []float64{0, 1}, []float64{0, v[0]})
})`);
    const before = await cell.locator("img").getAttribute("src");
    await cell.locator("input[type=range]").press("End");
    await page.waitForFunction(
      ([cell, before]) => (cell.querySelector("img")?.src ?? before) !== before,
      [await cell.elementHandle(), before],
    );
    await cell.getByRole("button", { name: "Stop" }).click();
    await finished(cell);
  },

  async "a long cell can be interrupted, and the kernel goes on"() {
    const cell = await run('%%\nfmt.Println("started")\ntime.Sleep(time.Hour)');
    await printed(cell, "started");
    await notebook.locator('[data-command="notebook:interrupt-kernel"]').click();
    await finished(cell);
    await printed(await run("%%\nfmt.Println(6 * 7)"), "42");
  },
};

// Each check starts where the one before it ended.
let passed = 0;
try {
  for (const [name, check] of Object.entries(checks)) {
    await check();
    console.log("ok  ", name);
    passed++;
  }
  console.log(`browser: ${passed} passed, 0 failed`);
} catch (error) {
  console.error("FAIL", Object.keys(checks)[passed], "\n", error);
  console.error("The page reads:\n", await page.locator("#jp-main-dock-panel").innerText());
  process.exitCode = 1;
} finally {
  await browser.close();
}
