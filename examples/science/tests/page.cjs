// Usage: node page.cjs BUNDLE OUTPUT
// Serves the built bundle, uses the page in Chromium, and writes what it shows to OUTPUT/web.json.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const { chromium } = require("playwright-core");

const [bundle, output] = process.argv.slice(2);

async function main() {
  const server = http.createServer((request, response) => {
    fs.readFile(path.join(bundle, path.basename(request.url)), (error, data) => response.writeHead(error ? 404 : 200).end(data));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");

  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  await page.getByLabel("Length in metres").fill("2");
  await page.getByRole("button", { name: "Compute" }).click();
  const rows = await page.locator("tbody tr").allInnerTexts();
  await page.screenshot({ path: path.join(output, "web.png") });
  await browser.close();

  assert.equal(rows.length, 4);
  const periods = Object.fromEntries(rows.map((row) => row.split("\t").map(Number)));
  fs.writeFileSync(path.join(output, "web.json"), JSON.stringify({ status: "passed", periods }));
}

main();
