// The section on the frames of one name.

/**
 * @param {FramesReport} frames
 * @param {PackedTimeline} timeline
 * @param {number} origin The start of the run.
 */
function framesSection(frames, timeline, origin) {
  const explained = new Map(timeline.explained.map((entry) => [entry[0].frame, entry]));
  const detail = element('div', 'detail');
  const chart = new FrameChart(timeline, (index) => {
    const [number, type] = [chart.numberAt(index), FRAME_TYPES[chart.types[index]]];
    const entry = explained.get(number);
    const time = element('span', type, `${duration(entry?.[0].duration_ns ?? chart.durations[index])}, ${type}`);
    const place = entry ? `at ${seconds(entry[0].start_ns - origin)} on thread ${entry[0].tid}` : '';
    const heading = element('h3', '', `Frame ${number}: `, time, small(place));
    detail.replaceChildren(heading, entry ? explanation(...entry) : notExplained(number));
  });
  const choose = (/** @type {ExplainedFrame} */ frame) => chart.choose(chart.indexOf(frame.frame));
  if (frames.slowest.length > 0) choose(frames.slowest[0]);

  const slowest = table(frames.slowest, [
    numberColumn('Frame', (frame) => frame.frame),
    numberColumn('Time', (frame) => frame.duration_ns, duration),
    textColumn('First cause', (frame) => frame.causes[0]?.name ?? ''),
  ], {
    pageRows: 5,
    onChoose(frame) {
      choose(frame);
      detail.scrollIntoView({ block: 'nearest' });
    },
  });
  return element('section', 'frames',
    element('h2', '', frames.name, small(frames.domain)),
    element('p', frames.slow > 0 ? 'verdict bad' : 'verdict', frames.verdict),
    frameFigures(frames), chart.canvas, chart.caption, detail,
    element('div', 'columns',
      element('div', '', element('h3', '', 'Slowest frames'), slowest),
      element('div', '', element('h3', '', 'Frame times'), frameHistogram(frames))),
    sideBySide(timeline.by_type));
}

/** @param {FramesReport} frames */
function frameFigures(frames) {
  const figures = [
    ['frames', grouped(frames.count)],
    ...FRAME_TYPES.map((type) => [type, grouped(frames[type]), type]),
    ['fps', threeDigits(frames.fps)],
    ['1% low', threeDigits(frames.low_1_percent_fps)],
    ['0.1% low', threeDigits(frames.low_0_1_percent_fps)],
    ['median', duration(frames.p50_ns)],
    ['p99', duration(frames.p99_ns)],
    ['longest', duration(frames.max_ns)],
  ];
  return element('div', 'figures',
    ...figures.map(([name, value, colour]) => element('div', '', element('b', colour ?? '', value), small(name))));
}

/**
 * @param {ExplainedFrame} frame
 * @param {Breakdown} breakdown
 */
function explanation(frame, breakdown) {
  /** @param {Cause} cause */
  const cell = (cause) => [
    element('b', '', cause.name),
    small(cause.detail),
    ...cause.calls.map((call) => element('code', '', `${call.name} took ${duration(call.duration_ns)} with ${listed(call.values)}`)),
  ];
  const causes = frame.causes.length === 0 ? element('p', '', 'No function took longer than in a typical frame.') :
    table(frame.causes, [
      { heading: 'Cause', value: (cause) => cause.name, cell },
      numberColumn('Extra', (cause) => cause.extra_ns, signedDuration),
      numberColumn('Typical', (cause) => cause.typical_ns, duration),
    ]);
  const rest = `${duration(frame.unexplained_ns)} of the extra time is not accounted for on the frame's thread.`;
  return element('div', '',
    element('code', '', listed(frame.values)), causes,
    frame.unexplained_ns > 0 ? element('p', 'quiet', rest) : null,
    element('h3', '', 'Where its time went'), flamesOf(breakdown));
}

/** @param {number} number */
function notExplained(number) {
  return element('p', '', 'This page holds the causes of the slowest frames and of every peak. For this frame, run ',
    element('code', '', `itt-inject report --frame ${number}`), '.');
}

/** @param {FramesReport} frames */
function frameHistogram({ histogram }) {
  const bars = histogram.flatMap((bin, index) => {
    const title = `${duration(bin.from_ns)} to ${duration(bin.to_ns)}: ${grouped(bin.slow + bin.good + bin.fast)}`;
    const bar = { title, parts: FRAME_TYPES.map((type) => /** @type {[string, number]} */ ([type, bin[type]])) };
    // Ten bins make a power of ten, and the report leaves out the empty ones.
    const empty = index === 0 ? 0 : Math.round(10 * Math.log10(bin.from_ns / histogram[index - 1].to_ns));
    return [...Array.from({ length: empty }, () => ({ title: '', parts: [] })), bar];
  });
  const [least, most] = [histogram[0].from_ns, histogram[histogram.length - 1].to_ns];
  return barChart(bars, (least > 0 ? [least, Math.sqrt(least * most), most] : [least, most]).map(duration));
}

/**
 * The slowest type of frame that occurs beside the fastest.
 * @param {[FrameType, Breakdown][]} types
 */
function sideBySide(types) {
  if (types.length === 0) return null;
  const pair = types.length === 1 ? types : [types[0], types[types.length - 1]];
  const view = (/** @type {'samples' | 'tasks'} */ kind) => element('div', '',
    element('div', 'columns', ...pair.map(([type, breakdown]) =>
      element('div', '', element('p', type, breakdown.title), flameGraph(breakdown[kind], breakdown.frames)))),
    pair.length === 2 ? differences(pair, kind) : null);
  const heading = `The mean ${pair.map(([type]) => `${type} frame`).join(' beside the mean ')}`;
  return element('div', 'side-by-side', element('h3', '', heading), byKindOfStack(pair.map((side) => side[1]), view));
}

/**
 * @param {[FrameType, Breakdown][]} pair
 * @param {'samples' | 'tasks'} kind
 */
function differences(pair, kind) {
  const [slower, faster] = pair.map(([, breakdown]) =>
    new Map(breakdown[kind].functions.map(({ name, self_ns }) => [name, self_ns / breakdown.frames])));
  const extra = (/** @type {string} */ name) => (slower.get(name) ?? 0) - (faster.get(name) ?? 0);
  const names = [...new Set([...slower.keys(), ...faster.keys()])].filter(extra).sort((a, b) => extra(b) - extra(a));
  return table(names, [
    textColumn('Self time in a frame, on all threads', (name) => name),
    numberColumn(pair[0][0], (name) => slower.get(name) ?? 0, duration),
    numberColumn(pair[1][0], (name) => faster.get(name) ?? 0, duration),
    numberColumn('Difference', extra, signedDuration),
  ], { pageRows: 6 });
}
