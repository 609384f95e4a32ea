// A name that ends in '>' heads a column of numbers.
function fillTable(section, names, rows) {
  const header =
      names.map((name) => element(name.endsWith('>') ? 'th.number' : 'th', name.replace('>', '')));
  fill(section.querySelector('table'), element('thead', element('tr', header)),
      element('tbody', rows));
  section.hidden = rows.length === 0;
}

function remarkRow(text) {
  return element('tr', Object.assign(element('td.faint', text), {colSpan: 8}));
}

const sizeCell = (bytes) => element('td.number', bytes === undefined ? '' : formatSize(bytes));

// `growth` is undefined for the time outside steps, and null if the growth is negligible.
function growthCell(growth) {
  if (growth === undefined) return element('td');
  if (growth === null) return element('td.number.faint', '-');
  return element(
      'td.number.bad', `+${formatSize(growth.bytes)}${growth.sawtooth ? ' sawtooth' : ''}`);
}

function workersRow([series, growth]) {
  const cells = ['', '', `${series} of workers`, '', '', ''].map((text) => element('td', text));
  return element('tr', [...cells, growthCell(growth)]);
}

function drawPhases(view) {
  const {process} = view;
  const {steps, phases} = process;
  const highestOf = (phase, series) => {
    if (phase.steps === undefined) return process.outside.find(({key}) => key === phase.name);
    const row =
        steps.highestRow(series, undefined, (one) => steps.phases[steps.phase[one]] === phase.name);
    const isThere = row !== null && steps.figures[series].peak[row] === phase.figures[series].peak;
    return isThere ? steps.place(row) : null;
  };
  const rowOf = (phase, series, isFirst) => {
    const {first, median, peak, growth} = phase.figures[series];
    const reveal = () => {
      view.reveal(highestOf(phase, series), series);
      byId('detail').scrollIntoView({block: 'nearest'});
    };
    return element('tr', [
      element('td', isFirst ? phase.name : ''),
      element('td.number', isFirst && phase.steps ? formatCount(phase.steps) : ''),
      element('td', process.series.get(series).label),
      sizeCell(first),
      sizeCell(median),
      element('td.number', button('button.link', formatSize(peak), reveal)),
      growthCell(growth),
    ]);
  };
  const rowsOf = (phase) => {
    const known = process.stepped.filter((series) => series in phase.figures);
    const own = known.map((series, i) => rowOf(phase, series, i === 0));
    return [...own, ...Object.entries(phase.growthOfWorkers || {}).map(workersRow)];
  };
  const rows = phases.rows.flatMap(rowsOf);
  if (phases.omitted > 0) rows.push(remarkRow(counted(phases.omitted, 'more phase')));
  if (steps.count > 0 || report.narrowedByPhase) rows.push(...phases.outside.flatMap(rowsOf));
  fillTable(byId('phases'),
      ['phase', 'steps>', 'series', 'first>', 'median>', 'max>', 'growth/step>'], rows);
}

function drawScopes(rows) {
  const rowOf = ({scope, series, current, peak}) => element(
      'tr', [element('td', scope), element('td', series), sizeCell(current), sizeCell(peak)]);
  fillTable(byId('scopes'), ['scope', 'series', 'current>', 'peak>'], rows.map(rowOf));
}

function processRow(view, process, number, largestOf) {
  const {headline} = process;
  const open = () => {
    view.open(number);
    byId('timeline').scrollIntoView();
  };
  const bar =
      headline && meter(headline.peak / largestOf(headline), isOnHost(headline) ? 'grey' : 'blue');
  const row = element(`tr.${process.role}`, [
    element('td', process.detail ? button('button.link', process.label, open) : process.label),
    element('td.number', String(process.rank ?? '')),
    element('td', process.role),
    element('td', process.host),
    element('td.number', process.role === 'main' ? formatCount(process.stepCount) : ''),
    headline ? sizeCell(headline.peak) : element('td.number', '-'),
    element('td', bar),
    element('td', headline?.label ?? ''),
    element('td', process.end),
  ]);
  row.setAttribute('aria-current', number === view.number);
  return row;
}

const isOnHost = (series) => series.name.startsWith('host.');

function drawProcesses(view) {
  const {processes, smallerOnes, helpers} = report;
  const headlines = processes.flatMap(({headline}) => headline ?? []);
  const largestOf = (series) => Math.max(
      ...headlines.filter((other) => isOnHost(other) === isOnHost(series)).map(({peak}) => peak));
  const rows = processes.map((process, number) => processRow(view, process, number, largestOf));
  if (smallerOnes > 0) rows.push(remarkRow(counted(smallerOnes, 'smaller one')));
  if (helpers > 0) rows.push(remarkRow(counted(helpers, 'small helper')));
  if (processes.some(({detail, headline}) => headline && !detail) && !report.narrowedByPhase) {
    rows.push(remarkRow(
        'Only the largest have charts here. For another, report on its rank or its trace alone.'));
  }
  const peak = report.narrowedByPhase ? 'whole run>' : 'peak>';
  fillTable(byId('processes'),
      ['process', 'rank>', 'role', 'host', 'steps>', peak, '', 'series', 'end'],
      rows.length > 1 ? rows : []);
}
