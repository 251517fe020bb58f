// Sortable tables, which stay quick by showing their rows a page at a time.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => number | string} value What it sorts by.
 * @property {(row: Row) => Child[]} cell
 * @property {boolean} [isNumber]
 */

/**
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => Exact} value
 * @param {(value: number) => string} [format]
 * @returns {Column<Row>}
 */
function numberColumn(heading, value, format) {
  const cell = (/** @type {Row} */ row) => [format ? format(Number(value(row))) : String(value(row))];
  return { heading, value: (row) => Number(value(row)), cell, isNumber: true };
}

/**
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => string} value
 * @param {(row: Row) => string} [remark]
 * @returns {Column<Row>}
 */
function textColumn(heading, value, remark = () => '') {
  return { heading, value, cell: (row) => [value(row), small(remark(row))] };
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<NoInfer<Row>>[]} columns
 * @param {{onChoose?: (row: NoInfer<Row>) => void, pageRows?: number}} [options]
 */
function table(rows, columns, { onChoose, pageRows = 20 } = {}) {
  const sorted = [...rows];
  let limit = pageRows;
  const body = element('tbody', '');
  const more = element('button', '');
  const footer = element('div', 'switch', more);
  const classOf = (/** @type {Column<Row>} */ column) => (column.isNumber ? 'number' : '');

  /** @param {Row} row */
  function line(row) {
    const made = element('tr', '', ...columns.map((column) => element('td', classOf(column), ...column.cell(row))));
    if (onChoose) {
      made.className = 'choice';
      made.tabIndex = 0;
      made.onclick = () => onChoose(row);
      made.onkeydown = (event) => void (event.key === 'Enter' && onChoose(row));
    }
    return made;
  }

  function draw() {
    body.replaceChildren(...sorted.slice(0, limit).map(line));
    more.textContent = `Show more (${grouped(sorted.length - limit)} left)`;
    if (sorted.length <= limit) footer.remove();
  }

  const headings = columns.map((column) => {
    const heading = element('th', classOf(column), element('button', '', column.heading));
    heading.onclick = () => {
      const falling = heading.ariaSort ? heading.ariaSort === 'ascending' : Boolean(column.isNumber);
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = falling ? 'descending' : 'ascending';
      sorted.sort((a, b) => {
        const [first, second] = falling ? [column.value(b), column.value(a)] : [column.value(a), column.value(b)];
        return Number(first > second) - Number(first < second);
      });
      draw();
    };
    return heading;
  });
  more.onclick = () => {
    limit += 200;
    draw();
  };
  const head = element('thead', '', element('tr', '', ...headings));
  const made = element('div', 'table', element('table', '', head, body), footer);
  draw();
  return made;
}
