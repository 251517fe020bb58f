// The frame-time chart, and bar charts.

/** @type {FrameType[]} */
const FRAME_TYPES = ['slow', 'good', 'fast'];
const AXIS_PIXELS = { left: 60, top: 12, bottom: 20 };

/** @param {string} base64 */
function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes.buffer;
}

/** A bar for each frame. Where frames outnumber the pixels, a bar is the slowest of those that share it. */
class FrameChart {
  /**
   * @param {PackedTimeline} timeline
   * @param {(index: number) => void} onChoose
   */
  constructor(timeline, onChoose) {
    this.durations = new Float32Array(unpacked(timeline.durations));
    this.types = new Uint8Array(unpacked(timeline.types));
    this.numbers = timeline.numbers ? new Float64Array(unpacked(timeline.numbers)) : null;
    this.firstNumber = timeline.first_number;
    this.onChoose = onChoose;
    /** The indices in view. */
    this.view = { from: 0, to: this.durations.length };
    /** The index of the frame that each bar shows. @type {number[]} */
    this.bars = [];
    this.chosen = -1;
    /** @type {?{from: number, to: number}} */
    this.drag = null;
    this.canvas = element('canvas', '');
    this.canvas.tabIndex = 0;
    this.canvas.ariaLabel = 'Frame times';
    this.hint = `Click a frame to see why it took that long. Drag to zoom in, double-click to zoom out.${
      timeline.stride > 1 ? ` This shows the slowest frames and one in ${grouped(timeline.stride)} of the rest.` : ''}`;
    this.caption = element('p', 'quiet', this.hint);
    this.listen();
  }

  /** @param {number} index */
  numberAt(index) {
    return this.numbers ? this.numbers[index] : this.firstNumber + index;
  }

  /** @param {number} number */
  indexOf(number) {
    return this.numbers ? this.numbers.indexOf(number) : number - this.firstNumber;
  }

  /** @param {number} index */
  choose(index) {
    this.chosen = Math.min(Math.max(index, 0), this.durations.length - 1);
    this.draw();
    this.onChoose(this.chosen);
  }

  listen() {
    const canvas = this.canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
    canvas.onpointerdown = (event) => {
      this.drag = { from: event.offsetX, to: event.offsetX };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const index = this.frameNear(event.offsetX);
      this.caption.textContent = `Frame ${this.numberAt(index)}: ${duration(this.durations[index])}`;
      if (!this.drag) return;
      this.drag.to = event.offsetX;
      this.draw();
    };
    canvas.onpointerup = (event) => {
      const start = this.drag?.from ?? event.offsetX;
      this.drag = null;
      if (Math.abs(event.offsetX - start) < 5) return this.choose(this.frameNear(event.offsetX));
      const { from, to } = this.view;
      const ends = [start, event.offsetX].map((x) => from + this.fractionAt(x) * (to - from));
      const first = Math.floor(Math.min(...ends));
      this.zoom(first, Math.max(Math.ceil(Math.max(...ends)), first + 1));
    };
    canvas.onpointercancel = () => (this.drag = null);
    canvas.onpointerleave = () => (this.caption.textContent = this.hint);
    canvas.ondblclick = () => this.zoom(0, this.durations.length);
    canvas.onkeydown = ({ key }) => {
      if (key === 'ArrowLeft' || key === 'ArrowRight') this.choose(this.chosen + (key === 'ArrowLeft' ? -1 : 1));
    };
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  zoom(from, to) {
    this.view = { from, to };
    this.draw();
  }

  plotWidth() {
    return Math.max(this.canvas.clientWidth - AXIS_PIXELS.left, 1);
  }

  /** @param {number} x */
  fractionAt(x) {
    return Math.min(Math.max((x - AXIS_PIXELS.left) / this.plotWidth(), 0), 1 - 1e-9);
  }

  /**
   * A thin peak is hard to hit, so the slowest frame within a few pixels counts.
   * @param {number} x
   */
  frameNear(x) {
    const reach = this.plotWidth() / this.bars.length < 6 ? 3 : 0;
    const [first, last] = [x - reach, x + reach].map((edge) => Math.floor(this.fractionAt(edge) * this.bars.length));
    return this.bars.slice(first, last + 1).reduce((a, b) => (this.durations[b] > this.durations[a] ? b : a));
  }

  findBars() {
    const { durations, view: { from, to } } = this;
    const count = Math.min(to - from, Math.ceil(this.plotWidth() / 2));
    const edge = (/** @type {number} */ bar) => from + Math.floor((bar * (to - from)) / count);
    this.bars = Array.from({ length: count }, (_, bar) => {
      let slowest = edge(bar);
      for (let index = slowest, end = edge(bar + 1); index < end; index++) {
        if (durations[index] > durations[slowest]) slowest = index;
      }
      return slowest;
    });
  }

  draw() {
    const { canvas, view: { from, to } } = this;
    const pen = canvas.getContext('2d');
    if (!pen || !canvas.isConnected) return;
    this.findBars();
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const use = (/** @type {string} */ colour) => (pen.fillStyle = style.getPropertyValue(`--${colour}`));
    const floor = height - AXIS_PIXELS.bottom;
    const tallest = Math.max(1, ...this.bars.map((index) => this.durations[index]));
    const yOf = (/** @type {number} */ ns) => floor - (ns / tallest) * (floor - AXIS_PIXELS.top);

    if (this.drag) {
      use('chosen');
      pen.fillRect(this.drag.from, 0, this.drag.to - this.drag.from, floor);
    }
    pen.font = '11px system-ui, sans-serif';
    pen.textAlign = 'right';
    const power = 10 ** Math.floor(Math.log10(tallest / 2));
    const step = power * ([1, 2].find((factor) => tallest / (power * factor) < 6) ?? 5);
    for (let ns = 0; ns <= tallest; ns += step) {
      use('line');
      pen.fillRect(AXIS_PIXELS.left, Math.round(yOf(ns)), width, 1);
      use('quiet');
      pen.fillText(ns ? duration(ns) : '0', AXIS_PIXELS.left - 6, yOf(ns) + 4);
    }
    pen.fillText(`frame ${this.numberAt(to - 1)}`, width, height - 4);
    pen.textAlign = 'left';
    pen.fillText(`frame ${this.numberAt(from)}`, AXIS_PIXELS.left, height - 4);

    const xOf = (/** @type {number} */ fraction) => Math.round(AXIS_PIXELS.left + fraction * this.plotWidth());
    const gap = Number(this.plotWidth() / this.bars.length >= 4);
    this.bars.forEach((index, bar) => {
      const [left, right] = [xOf(bar / this.bars.length), xOf((bar + 1) / this.bars.length)];
      const top = Math.min(yOf(this.durations[index]), floor - 1);
      use(FRAME_TYPES[this.types[index]]);
      pen.fillRect(left, top, right - left - gap, floor - top);
    });
    if (this.chosen >= from && this.chosen < to) {
      use('text');
      const tip = `${xOf((this.chosen - from + 0.5) / (to - from))} ${yOf(this.durations[this.chosen]) - 2}`;
      pen.fill(new Path2D(`M${tip} l-5 -8 h10 z`));
    }
  }
}

/**
 * @param {{title: string, parts: [string, number][]}[]} bars Each part is a colour's class and a height.
 * @param {string[]} axis Spread evenly under the bars.
 */
function barChart(bars, axis) {
  const heights = bars.map(({ parts }) => parts.reduce((sum, [, height]) => sum + height, 0));
  const tallest = Math.max(...heights.filter(Number.isFinite));
  const columns = bars.map(({ title, parts }) => {
    const pieces = parts.filter(([, height]) => height > 0).map(([colour, height]) => {
      const piece = element('span', colour);
      piece.style.height = `${(height / tallest) * 100}%`;
      return piece;
    });
    return Object.assign(element('div', '', ...pieces), { title });
  });
  const labels = axis.map((label) => element('span', '', label));
  return element('div', '', element('div', 'bars', ...columns), element('div', 'axis', ...labels));
}
