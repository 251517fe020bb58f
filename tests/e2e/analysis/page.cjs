// Opens page.html in headless Chromium and goes through one scenario:  node page.cjs SCENARIO
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

/** @typedef {import('playwright-core').Page} Page */

/**
 * A point of the frame-time chart, by its fraction of the frames in view.
 * @param {Page} page
 * @param {number} fraction
 * @returns {Promise<[number, number]>}
 */
async function inChart(page, fraction) {
  const axis = 60;
  await page.locator('canvas').scrollIntoViewIfNeeded();
  const box = await page.locator('canvas').boundingBox();
  assert(box);
  return [box.x + axis + fraction * (box.width - axis), box.y + box.height / 2];
}

/**
 * Returns what the page then says about the frame.
 * @param {Page} page
 * @param {number} fraction
 */
async function clickFrame(page, fraction) {
  await page.mouse.click(...(await inChart(page, fraction)));
  return page.locator('.detail').innerText();
}

/**
 * @param {Page} page
 * @param {string} heading
 */
const section = (page, heading) => page.locator('section', { has: page.locator('h2', { hasText: new RegExp(`^${heading}`) }) });

/** @type {Record<string, (page: Page) => Promise<void>>} */
const scenarios = {
  async game(page) {
    assert.match(await clickFrame(page, 7.5 / 60), /^Frame 7:/);
    assert.match(await clickFrame(page, 40.5 / 60), /^Frame 40:.*slow[^]*read_from_disk[^]*castle\.map/);
    const boxes = page.locator('.detail .flames button');
    assert.match((await boxes.allInnerTexts()).join(), /main.*load_asset.*read_from_disk.*\(blocked\)/);
    await page.locator('.detail').getByText('Hooked calls').click();
    assert.doesNotMatch((await boxes.allInnerTexts()).join(), /read_from_disk/);

    const sides = page.locator('.side-by-side .flames');
    // A sample may reach into a neighbouring frame, so only the bulk of the stall is looked for.
    const stall = /read_from_disk +(\d{3} ms|[\d.]+ s)/;
    assert.match(await sides.nth(0).innerText(), stall);
    assert.doesNotMatch(await sides.nth(1).innerText(), stall);
    await sides.nth(1).getByText(/^draw/).first().dispatchEvent('click');
    assert.doesNotMatch(await sides.nth(1).innerText(), /await_worker|other threads/);

    const functions = section(page, 'Functions');
    for (const first of [/^draw/, /^load_asset/]) {
      await functions.getByRole('button', { name: 'Calls' }).click();
      assert.match(await functions.locator('tbody tr').first().innerText(), first);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await background(), light);
  },

  async markup(page) {
    const text = '</script><!--<b id=planted>&amp;';
    assert.equal(await page.locator('h1').innerText(), text);
    assert((await page.locator('.detail').innerText()).includes(`${text} = "${text}"`));
    const histograms = section(page, 'Histograms');
    assert.equal(await histograms.locator('.bars span').count(), 2);
    await histograms.getByText('Values').click();
    assert.match(await histograms.innerText(), /18446744073709551615\s+2/);
    assert.equal(await page.locator('#planted').count(), 0);
  },

  async million(page) {
    assert.match(await clickFrame(page, 0.25), /^Frame 2\d{5}: 1\.00 ms, fast/);
    assert.match(await clickFrame(page, 0.75), /^Frame 750000: 90\.0 ms, slow[^]*tick[^]*\+89\.0 ms/);
    await page.mouse.move(...(await inChart(page, 0.1)));
    await page.mouse.down();
    await page.mouse.move(...(await inChart(page, 0.2)));
    await page.mouse.up();
    assert.match(await clickFrame(page, 0.5), /^Frame 1[45]\d{4}:[^]*(report --frame 1[45]|No function took longer)/);
    assert(await page.locator('*').count() < 2000);
  },
};

async function main() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const page = await browser.newPage({ offline: true, colorScheme: 'light' });
    const address = pathToFileURL('page.html').href;
    /** @type {string[]} */
    const problems = [];
    page.on('pageerror', (error) => problems.push(String(error)));
    page.on('console', (message) => problems.push(message.text()));
    page.on('request', (request) => request.url() === address || problems.push(request.url()));
    await page.goto(address);
    assert.deepEqual(problems, []);
    await scenarios[process.argv[2]](page);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}

main();
