// Flame graphs, with callers above their callees. A click on a box zooms into it.

const FLAME_ROW_PIXELS = 21;

/**
 * @param {CallTree} tree
 * @param {number} frames The times are shown as means over this many.
 */
function flameGraph(tree, frames) {
  const nextStart = [0];
  const boxes = tree.stacks.map((branch) => {
    const start = nextStart[branch.depth];
    nextStart[branch.depth] += branch.total_ns;
    nextStart[branch.depth + 1] = start;
    return { ...branch, start };
  });
  const all = { name: 'all', depth: -1, start: 0, total_ns: tree.total_ns, self_ns: 0 };
  const graph = element('div', 'flames');
  const rows = boxes.reduce((deepest, box) => Math.max(deepest, box.depth), -1) + 2;
  graph.style.height = `${rows * FLAME_ROW_PIXELS}px`;

  /** @param {typeof all} zoomed */
  function draw(zoomed) {
    const place = (/** @type {number} */ time) => Math.min(Math.max((time - zoomed.start) / zoomed.total_ns, 0), 1);
    graph.replaceChildren();
    for (const box of [all, ...boxes]) {
      const [left, right] = [place(box.start), place(box.start + box.total_ns)];
      if (!(right > left)) continue;
      const time = (/** @type {number} */ ns) => duration(ns / Math.max(frames, 1));
      const button = element('button', '', `${box.name}  ${time(box.total_ns)}`);
      button.title = `${box.name}\n${time(box.total_ns)} in all, ${time(box.self_ns)} itself`;
      button.style.left = `${left * 100}%`;
      button.style.width = `${(right - left) * 100}%`;
      button.style.top = `${(box.depth + 1) * FLAME_ROW_PIXELS}px`;
      button.style.setProperty('--hue', String(hueOf(box.name)));
      button.style.setProperty('--saturation', box === all || /^[(…]/.test(box.name) ? '0%' : '42%');
      button.onclick = () => draw(box);
      graph.append(button);
    }
  }
  draw(all);
  return graph;
}

/**
 * A function has the same colour in every graph, and never the red of slow frames.
 * @param {string} name
 */
function hueOf(name) {
  return [...name].reduce((hash, character) => (hash * 131 + character.charCodeAt(0)) % 100003, 7) % 130 + 150;
}

/**
 * Offers a view of the samples and one of the hooked calls, for those of the two that there are.
 * @param {Breakdown[]} breakdowns
 * @param {(kind: 'samples' | 'tasks') => Node} view
 */
function byKindOfStack(breakdowns, view) {
  const kinds = /** @type {const} */ ([['Samples', 'samples'], ['Hooked calls', 'tasks']]);
  const present = kinds.filter(([, kind]) => breakdowns.some((breakdown) => breakdown[kind].total_ns > 0));
  if (present.length === 0) return element('p', 'quiet', 'No hooked call or sample lies here.');
  return switcher(present.map(([name, kind]) => [name, () => view(kind)]));
}

/** @param {Breakdown} breakdown */
const flamesOf = (breakdown) => byKindOfStack([breakdown], (kind) => flameGraph(breakdown[kind], breakdown.frames));
