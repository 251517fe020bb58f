// Puts the page together.

const MAX_BARS = 200;
const MAX_OPEN_SECTIONS = 8;

/**
 * A section with a table, or nothing without rows.
 * @template Row
 * @param {string} heading
 * @param {Row[]} rows
 * @param {Column<NoInfer<Row>>[]} columns
 */
function tableSection(heading, rows, columns) {
  return rows.length === 0 ? null : element('section', '', element('h2', '', heading), table(rows, columns));
}

/**
 * @param {string} heading
 * @returns {Column<Name>}
 */
const nameColumn = (heading) => textColumn(heading, (row) => row.name, (row) => row.domain);

/** @returns {Column<Times & {calls: number}>[]} */
const timeColumns = () => [
  numberColumn('Calls', (row) => row.calls, grouped),
  numberColumn('Total', (row) => row.total_ns, duration),
  numberColumn('Median', (row) => row.p50_ns, duration),
  numberColumn('p99', (row) => row.p99_ns, duration),
  numberColumn('Longest', (row) => row.max_ns, duration),
];

/** @param {RunReport} report */
function functionSections(report) {
  const calls = report.functions.flatMap(({ name, domain, slowest }) => slowest.map((call) => ({ name, domain, ...call })));
  return [
    tableSection('Functions', report.functions, [
      textColumn('Function', (row) => row.name, (row) => row.domain + (row.distorted ? ' · distorted by the hooks' : '')),
      numberColumn('Self', (row) => row.self_ns, duration),
      ...timeColumns(),
    ]),
    tableSection(`By ${report.groups[0]?.key}`, report.groups, [
      nameColumn('Function'),
      textColumn('Value', (row) => (row.value === null ? '(other values)' : JSON.stringify(row.value))),
      ...timeColumns(),
    ]),
    tableSection('Sampled functions', report.sampled, [
      textColumn('Function', (row) => row.name, (row) => row.module),
      numberColumn('Running', (row) => row.running_ns, duration),
      numberColumn('Blocked', (row) => row.blocked_ns, duration),
      numberColumn('Total', (row) => row.total_ns, duration),
    ]),
    element('section', '', element('h2', '', 'Call stacks of the whole run'), flamesOf(report.breakdown)),
    tableSection('Slowest calls', calls.sort((a, b) => b.duration_ns - a.duration_ns), [
      textColumn('Function', (row) => row.name, (row) => listed(row.values)),
      numberColumn('Time', (row) => row.duration_ns, duration),
      numberColumn('At', (row) => row.start_ns - report.start_ns, seconds),
      numberColumn('Thread', (row) => row.tid),
    ]),
  ];
}

/** @param {RunReport['histograms'][number]} histogram */
function userHistogram({ name, x, y }) {
  const size = Math.ceil(x.length / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(x.length / size) }, (_, bar) => {
    const [first, last] = [bar * size, Math.min((bar + 1) * size, x.length) - 1];
    const sum = y.slice(first, last + 1).map(Number).reduce((a, b) => a + b);
    const title = first === last ? `${x[first]}: ${y[first]}` : `${x[first]} to ${x[last]}: ${sum}`;
    return { title, parts: [/** @type {[string, number]} */ (['good', sum])] };
  });
  const values = () => table([...x.keys()], [numberColumn('x', (row) => x[row]), numberColumn('y', (row) => y[row])]);
  const chart = () => barChart(bars, [x[0], x[x.length - 1]].map((end) => String(end ?? '')));
  return element('div', '', element('h3', '', name), switcher([['Chart', chart], ['Values', values]]));
}

/** @param {RunReport} report */
function otherSections(report) {
  const domains = [...new Set(report.histograms.map((histogram) => histogram.domain))];
  return [
    ...domains.map((domain) => element('section', '', element('h2', '', 'Histograms', small(domain)),
      element('div', 'columns', ...report.histograms.filter((each) => each.domain === domain).map(userHistogram)))),
    tableSection('Counters', report.counters, [
      nameColumn('Counter'),
      numberColumn('Updates', (row) => row.updates, grouped),
      numberColumn('Min', (row) => row.min),
      numberColumn('Max', (row) => row.max),
      numberColumn('Last', (row) => row.last),
    ]),
    tableSection('Markers', report.markers, [nameColumn('Marker'), numberColumn('Count', (row) => row.count, grouped)]),
    tableSection('Metadata', report.metadata, [
      textColumn('Scope', (row) => `${row.scope} ${row.pid ?? row.tid ?? ''}`),
      textColumn('Values', (row) => listed(row.values)),
    ]),
    tableSection('Not hooked', report.skipped, [
      textColumn('Function', (row) => row.function, (row) => row.module),
      textColumn('Reason', (row) => row.reason),
    ]),
    tableSection('Not traced', report.untraced, [
      textColumn('Program', (row) => row.program, (row) => String(row.pid)),
      textColumn('Reason', (row) => row.reason),
    ]),
  ];
}

/** @param {PageData} data */
function showPage({ report, headline, timelines }) {
  const command = report.command.join(' ');
  document.title = `${command} · itt-inject`;
  const frames = report.frames.map((frames, index) => {
    const section = () => framesSection(frames, timelines[index], report.start_ns);
    if (index < MAX_OPEN_SECTIONS) return section();
    const opener = element('button', '', `Show the frames of ${frames.name}`);
    const closed = element('div', 'switch', opener);
    opener.onclick = () => closed.replaceWith(section());
    return closed;
  });
  const header = element('header', '', element('h1', '', command), element('p', '', headline),
    ...report.notes.map((note) => element('p', 'quiet', note)));
  document.body.append(element('main', '', header, ...frames, ...functionSections(report), ...otherSections(report)));
}

showPage(JSON.parse(document.getElementById('data')?.textContent ?? ''));
